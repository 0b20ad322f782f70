"""The only file that uses the private names of mitmproxy and h11. It decides nothing.

Public hooks give streaming or a second request, never both. So when a flow asks for its server
connection, `install` offers it to the addon, which may connect it to a VirtualServer instead. That moment
comes after every addon's `request` hook, in every proxy mode and in client replay alike.

mitmproxy's layers do no I/O: they take an event and yield commands. So does everything here that returns
`Commands`, and nothing happens until the caller has yielded them in turn.
"""

import asyncio
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Any, Protocol
from weakref import WeakSet

import h11
from mitmproxy import connection, ctx, http, optmanager
from mitmproxy.flow import Error
from mitmproxy.proxy import commands, events, layers
from mitmproxy.proxy.layers import http as stock

from toolemu.exchange.commands import Broken, Input, Reply, Signal
from toolemu.proxy import flows
from toolemu.proxy.chunks import whole_chunks
from toolemu.wire import Head

type Commands = Iterator[commands.Command]
type Alarm = commands.RequestWakeup

# Each owner's names are checked as the addon loads, and a test keeps the table complete.
PRIVATE_NAMES = {
    "h11": "_readers",
    "h11._readers": "ChunkedReader",
    "h11._readers:ChunkedReader": "read_eof",
    "h11._receivebuffer:ReceiveBuffer": "maybe_extract_at_most",
    "mitmproxy.addons.errorcheck:ErrorCheck": "logger",
    "mitmproxy.addons.errorcheck:ErrorCheckHandler": "has_errored",
    "mitmproxy.addons.proxyserver:Proxyserver": "connections",
    "mitmproxy.optmanager": "unset",
    "mitmproxy.optmanager:OptManager": "_options deferred process_deferred",
    "mitmproxy.optmanager:_Option": "_default value",
    "mitmproxy.proxy.commands": "Command RequestWakeup",
    "mitmproxy.proxy.context:Context": "client layers server",
    "mitmproxy.proxy.events": "Wakeup",
    "mitmproxy.proxy.events:Wakeup": "command",
    "mitmproxy.proxy.layer:NextLayer": "context data_client layer",
    "mitmproxy.proxy.layers": "TCPLayer",
    "mitmproxy.proxy.layers.http": """
        DropStream ErrorCode GetHttpConnection GetHttpConnectionCompleted Http1Client Http2Client
        Http2Server HttpErrorHook HttpLayer HttpStream ReceiveHttp RequestData RequestEndOfMessage
        RequestHeaders RequestProtocolError ResponseData ResponseEndOfMessage ResponseHeaders
        ResponseProtocolError SendHttp
    """,
    "mitmproxy.proxy.layers.http:ErrorCode": "CANCEL GENERIC_SERVER_ERROR KILL",
    "mitmproxy.proxy.layers.http:GetHttpConnectionCompleted": "command reply",
    "mitmproxy.proxy.layers.http:Http1Client": "body_reader",
    "mitmproxy.proxy.layers.http:Http2Client": "our_stream_id",
    "mitmproxy.proxy.layers.http:Http2Server": "h2_conn",
    "mitmproxy.proxy.layers.http:HttpClient": "context handle_event",
    "mitmproxy.proxy.layers.http:HttpLayer": "connections context streams",
    "mitmproxy.proxy.layers.http:HttpStream": """
        check_body_size client_state context flow make_server_connection request_body_buf server_state
        state_errored stream_id
    """,
    "mitmproxy.proxy.layers.http:ReceiveHttp": "event",
    "mitmproxy.proxy.layers.http:ResponseData": "data stream_id",
    "mitmproxy.proxy.layers.http:ResponseHeaders": "response",
    "mitmproxy.proxy.layers.http:ResponseProtocolError": "message",
    "mitmproxy.proxy.layers.http._http_h2:BufferedH2Connection": "stream_buffers",
    "mitmproxy.proxy.layers.http._http_h2:SendH2Data": "data",
    "mitmproxy.proxy.server:ConnectionHandler": "max_conns transports",
    "mitmproxy.proxy.server:ConnectionIO": "writer",
}

_VIRTUAL_ADDRESS = connection.Server(address=None)  # a VirtualServer's key among a client's connections
# mitmproxy's words for a connection that ended with no byte of a reply, and for HTTP/2's two refusals.
_UNANSWERED = (
    "server closed connection",
    "peer closed connection",
    "stream reset by client (REFUSED_STREAM)",
)
_GOAWAY = re.compile(r"HTTP/2 connection closed: .*?last_stream_id:(\d+)")


class ClientStream:
    """One request of a client's, and the way back for its reply."""

    def __init__(self, stream: Any) -> None:
        self.id: int = stream.stream_id
        self.flow: http.HTTPFlow = stream.flow
        self._stream = stream
        self._layer = next(
            layer for layer in reversed(stream.context.layers) if isinstance(layer, stock.HttpLayer)
        )

    @property
    def virtual_server(self) -> VirtualServer | None:
        """The one that an earlier request on this connection was given."""
        return self._layer.connections.get(_VIRTUAL_ADDRESS)  # type: ignore[return-value]

    def connect_to(self, server: VirtualServer) -> None:
        self._layer.connections[_VIRTUAL_ADDRESS] = server  # type: ignore[assignment]
        self._stream.context.server = _VIRTUAL_ADDRESS

    def send_head(self, response: http.Response) -> commands.Command:
        return stock.ReceiveHttp(stock.ResponseHeaders(self.id, response))

    def send_data(self, data: bytes) -> commands.Command:
        return stock.ReceiveHttp(stock.ResponseData(self.id, data))

    def end(self) -> commands.Command:
        return stock.ReceiveHttp(stock.ResponseEndOfMessage(self.id))

    def break_off(self, reason: str) -> commands.Command:
        code = stock.ErrorCode.GENERIC_SERVER_ERROR if self.flow.live else stock.ErrorCode.KILL
        return stock.ReceiveHttp(stock.ResponseProtocolError(self.id, reason, code))

    def unsent_bytes(self) -> int:
        """What waits for an HTTP/2 client to open its window. A slow HTTP/1 client slows its upstream."""
        speaker = self._layer.connections[self._stream.context.client]
        if not isinstance(speaker, stock.Http2Server):
            return 0
        return sum(len(piece.data) for piece in speaker.h2_conn.stream_buffers.get(self.id, ()))


class VirtualServer(ABC):
    """To a client's streams it is their server. To the real servers it is a stream, with negative ids."""

    def __init__(self, first: ClientStream) -> None:
        self._layer: Any = first._layer
        # For each pending `connect`: its attempt, and the connections that were open before it.
        self._connecting: dict[Any, tuple[int, list[connection.Server]]] = {}
        self._sent_on: dict[int, connection.Server] = {}
        self._awaiting_data: set[int] = set()

    @abstractmethod
    def on_client(self, stream_id: int, signal: Signal) -> Commands:
        """The client has sent all of its request, or has left."""

    @abstractmethod
    def on_connected(self, attempt_id: int, server: connection.Server, *, is_reused: bool) -> Commands:
        """`connect` has succeeded."""

    @abstractmethod
    def on_upstream(self, attempt_id: int, received: Input) -> Commands:
        """Part of a reply has come, or its end, or a failure."""

    @abstractmethod
    def on_unanswered(self, attempt_id: int, broken: Broken) -> Commands:
        """A failure in which the server closed the connection or refused the stream, and said no more."""

    @abstractmethod
    def on_alarm(self, alarm: Alarm) -> Commands:
        """The time given to `alarm_in` has passed."""

    def handle_event(self, event: Any) -> Commands:
        match event:
            case stock.ResponseData():
                if event.stream_id in self._awaiting_data:
                    self._join_chunks(event.stream_id)
                return self.on_upstream(event.stream_id, event.data)
            case stock.ResponseHeaders():
                head = Head(event.response.status_code, event.response.headers.fields)
                return self.on_upstream(event.stream_id, head)
            case stock.ResponseEndOfMessage():
                self._forget(event.stream_id)
                return self.on_upstream(event.stream_id, Signal.UPSTREAM_END)
            case stock.ResponseProtocolError():
                tell = self.on_unanswered if self._is_unanswered(event) else self.on_upstream
                self._forget(event.stream_id)
                return tell(event.stream_id, Broken(event.message))
            case stock.RequestEndOfMessage():
                return self.on_client(event.stream_id, Signal.START)
            case stock.RequestProtocolError():
                return self.on_client(event.stream_id, Signal.CLIENT_LEFT)
            case stock.GetHttpConnectionCompleted():
                attempt_id, kept_alive = self._connecting.pop(event.command)
                server, error = event.reply
                if not isinstance(server, connection.Server):
                    return self.on_upstream(attempt_id, Broken(str(error)))
                return self.on_connected(attempt_id, server, is_reused=server in kept_alive)
            case events.Wakeup():
                return self.on_alarm(event.command)
        return iter(())

    def connect(self, attempt_id: int, request: http.Request, like: connection.Server) -> commands.Command:
        address, own = (request.host, request.port), self._layer.context.server
        servers = [each for each in (own, *self._layer.connections) if isinstance(each, connection.Server)]
        # For one client, mitmproxy never retries a failed address, nor lets go of a closed connection.
        for server in servers:
            if not server.connected and server.address in (address, _first_hop(request, like)):
                server.error = None
                if server.timestamp_end and server is not own:
                    del self._layer.connections[server]
        command = stock.GetHttpConnection(
            address, request.scheme == "https", like.via, like.transport_protocol
        )
        self._connecting[command] = attempt_id, [server for server in servers if server.connected]
        return command

    def send(self, attempt_id: int, request: http.Request, server: connection.Server) -> Commands:
        child = self._layer.connections[server]
        if server.alpn == b"h2" and not isinstance(child, _JoinedFrames):
            self._layer.connections[server] = _JoinedFrames(child)
        self._layer.streams[attempt_id] = self
        self._sent_on[attempt_id] = server
        self._awaiting_data.add(attempt_id)
        body = request.raw_content
        yield stock.SendHttp(stock.RequestHeaders(attempt_id, request, not body), server)
        if body:
            yield stock.SendHttp(stock.RequestData(attempt_id, body), server)
        yield stock.SendHttp(stock.RequestEndOfMessage(attempt_id), server)

    def cancel(self, attempt_id: int) -> Commands:
        """Does nothing for an attempt that was never sent, or is over."""
        if server := self._sent_on.get(attempt_id):
            self._forget(attempt_id)
            yield stock.SendHttp(
                stock.RequestProtocolError(attempt_id, "stopped", stock.ErrorCode.CANCEL), server
            )

    def alarm_in(self, seconds: float) -> Alarm:
        return commands.RequestWakeup(seconds)

    def _forget(self, attempt_id: int) -> None:
        del self._sent_on[attempt_id], self._layer.streams[attempt_id]
        self._awaiting_data.discard(attempt_id)

    def _speaker(self, attempt_id: int) -> Any:
        """The layer that speaks HTTP to this attempt's server, beneath any tunnel and TLS."""
        return self._layer.connections[self._sent_on[attempt_id]].context.layers[-1]

    def _join_chunks(self, attempt_id: int) -> None:
        """mitmproxy makes a reader for each body, after its head. So only this body is read differently."""
        self._awaiting_data.remove(attempt_id)
        speaker = self._speaker(attempt_id)
        if isinstance(speaker, stock.Http1Client) and type(speaker.body_reader) is h11._readers.ChunkedReader:
            speaker.body_reader = JoinedChunks(speaker.body_reader)  # type: ignore[assignment]

    def _is_unanswered(self, error: Any) -> bool:
        speaker = self._speaker(error.stream_id)
        if isinstance(speaker, stock.Http2Client) and (goaway := _GOAWAY.match(error.message)):
            return speaker.our_stream_id[error.stream_id] > int(goaway[1])  # the last that it will answer
        return error.message in _UNANSWERED


class JoinedChunks:
    """Wraps h11's reader of a chunked body, which still gets every chunk that is not whole and plain."""

    def __init__(self, reader: Any) -> None:
        self.read_eof = reader.read_eof
        self._read = reader
        self._is_after_chunk = False  # so h11 has yet to see that chunk's line end

    def __call__(self, buffer: Any) -> Any:
        if self._is_after_chunk:
            if data := _take_whole_chunks(buffer):
                return h11.Data(data)
            if bytes(buffer) == b"\r\n":
                return None
        event = self._read(buffer)
        self._is_after_chunk = type(event) is h11.Data and event.chunk_end
        return h11.Data(bytes(event.data) + _take_whole_chunks(buffer)) if self._is_after_chunk else event


def _take_whole_chunks(buffer: Any) -> bytes:
    data, consumed = whole_chunks(bytes(buffer))
    buffer.maybe_extract_at_most(consumed)
    return data


class _JoinedFrames:
    """Wraps an HTTP/2 connection, and joins the data that one socket read brought for an attempt."""

    def __init__(self, child: Any) -> None:
        self.context = child.context
        self._child = child

    def handle_event(self, event: Any) -> Commands:
        attempt_id, pieces = 0, list[bytes]()
        for command in self._child.handle_event(event):
            is_data = type(command) is stock.ReceiveHttp and type(command.event) is stock.ResponseData
            is_our_data = is_data and command.event.stream_id < 0
            if pieces and not (is_our_data and command.event.stream_id == attempt_id):
                yield stock.ReceiveHttp(stock.ResponseData(attempt_id, b"".join(pieces)))
                pieces = []
            if is_our_data:
                attempt_id = command.event.stream_id
                pieces.append(command.event.data)
            else:
                yield command
        if pieces:
            yield stock.ReceiveHttp(stock.ResponseData(attempt_id, b"".join(pieces)))


class Gatekeeper(Protocol):
    """What the two patches ask. A Reply refuses the request with it."""

    @property
    def max_request_bytes(self) -> int: ...
    def claim(self, stream: ClientStream) -> VirtualServer | Reply | None: ...
    def judge_large(self, flow: http.HTTPFlow, body_so_far: bytes) -> Reply | None: ...


def install(gatekeeper: Gatekeeper) -> None:
    """Call this once. For a flow that the gatekeeper does not want, each patch runs the stock method."""
    stock_connect, stock_check = stock.HttpStream.make_server_connection, stock.HttpStream.check_body_size
    judged: WeakSet[Any] = WeakSet()

    def make_server_connection(stream: Any) -> Generator[Any, Any, bool]:
        client_stream = ClientStream(stream)
        answer = gatekeeper.claim(client_stream)
        if answer is None:
            return (yield from stock_connect(stream))
        if isinstance(answer, Reply):
            yield from _refuse(stream, answer)
            return False
        client_stream.connect_to(answer)
        return True

    def check_body_size(stream: Any, request: bool) -> Generator[Any, Any, bool]:
        if request and len(stream.request_body_buf) > gatekeeper.max_request_bytes and stream not in judged:
            judged.add(stream)
            if reply := gatekeeper.judge_large(stream.flow, bytes(stream.request_body_buf)):
                yield from _refuse(stream, reply)
                return True
        return (yield from stock_check(stream, request))

    stock.HttpStream.make_server_connection = make_server_connection  # type: ignore[method-assign, assignment]
    stock.HttpStream.check_body_size = check_body_size  # type: ignore[method-assign, assignment]


def _refuse(stream: Any, reply: Reply) -> Commands:
    stream.client_state = stream.server_state = stream.state_errored
    stream.flow.error = Error(f"toolemu refused the request with status {reply.head.status}.")
    yield stock.DropStream(stream.stream_id)  # so the rest of the body is read and thrown away
    client = stream.context.client
    yield stock.SendHttp(stock.ResponseHeaders(stream.stream_id, flows.whole_response(reply)), client)
    yield stock.SendHttp(stock.ResponseData(stream.stream_id, reply.body), client)
    yield stock.SendHttp(stock.ResponseEndOfMessage(stream.stream_id), client)
    yield stock.HttpErrorHook(stream.flow)
    stream.flow.live = False


class Opening:
    """What the `next_layer` hook is given: a connection whose protocol mitmproxy is about to choose."""

    def __init__(self, choice: Any) -> None:
        self.client: connection.Client = choice.context.client
        self.server: connection.Server = choice.context.server
        self.first_bytes: bytes = choice.data_client()
        self._choice = choice

    def is_passed_through(self) -> bool:
        """Whether it chose raw TCP. That is known only once the hook is over."""
        return isinstance(self._choice.layer, layers.TCPLayer)


class _RaisedLimit(asyncio.Semaphore):
    pass


def raise_connection_limit(flow: http.HTTPFlow, limit: int) -> None:
    """Only for this flow's client, and the address to which it connects for this flow."""
    address = _first_hop(flow.request, flow.server_conn)
    handler = _handler_of(flow.client_conn)
    if handler and not isinstance(handler.max_conns.get(address), _RaisedLimit):
        handler.max_conns[address] = _RaisedLimit(limit)


def _first_hop(request: http.Request, like: connection.Server) -> connection.Address:
    return like.via[1] if like.via else (request.host, request.port)


def _handler_of(client: connection.Client) -> Any:
    """None in client replay, which has no client."""
    return ctx.master.addons.get("proxyserver").connections.get(client.id)


def close_socket(client: connection.Client, ended: connection.Connection) -> None:
    """mitmproxy leaves a socket open when its reader is cancelled while that waits for its turn."""
    handler = _handler_of(client)
    if handler and (leftover := handler.transports.pop(ended, None)) and leftover.writer:
        ended.state = connection.ConnectionState.CLOSED
        leftover.writer.close()


def change_default(option: str, value: object) -> None:
    """A value that the user has set still wins, even if it is the old default."""
    ctx.options._options[option]._default = value


def was_set(option: str) -> bool:
    """Unlike `has_changed`, this is true of an option that was set to its default."""
    return ctx.options._options[option].value is not optmanager.unset


def errors_logged_so_far() -> list[logging.LogRecord]:
    """mitmproxy keeps those of its start, and exits once every addon has loaded."""
    check = ctx.master.addons.get("errorcheck")
    return list(check.logger.has_errored) if check else []


def deferred_options() -> dict[str, Any]:
    """What the user gave for options that no addon has taken yet. Changes to it count."""
    return ctx.options.deferred


def apply_deferred_options() -> None:
    ctx.options.process_deferred()
