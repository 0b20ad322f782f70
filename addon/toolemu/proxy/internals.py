"""The virtual upstream, and the only file that touches mitmproxy's private names.

Public hooks give streaming or a second request, never both. So when a flow that is ours asks for its
server connection, it is given the Driver. The Driver sends each attempt over mitmproxy's own
connections, which keeps pooling, certificate checks and upstream proxies as they are. That moment
comes after every addon's `request` hook, in every proxy mode and in client replay alike.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, Protocol

from mitmproxy import addonmanager, connection, ctx, exceptions, http, optmanager
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layers import http as stock
from mitmproxy.proxy.layers.http import _http1

from toolemu.exchange import Exchange
from toolemu.exchange.commands import Action, Broken, Command, Input, Reply, Signal
from toolemu.proxy import flows
from toolemu.proxy.chunks import JoinedChunks
from toolemu.wire import Head, Request

type Commands = Iterator[commands.Command]

_PRIVATE_NAMES = """
    DropStream ErrorCode GetHttpConnection GetHttpConnectionCompleted ReceiveHttp SendHttp RequestData
    RequestEndOfMessage RequestHeaders RequestProtocolError ResponseData ResponseEndOfMessage ResponseHeaders
    ResponseProtocolError HttpLayer.event_to_child HttpStream.make_server_connection
    HttpStream.check_body_size HttpStream.state_errored _http1.make_body_reader
    commands.RequestWakeup events.Wakeup optmanager.unset addonmanager.safecall
    addonmanager.AddonManager.invoke_addon addonmanager.AddonManager.invoke_addon_sync
""".split()
_CONNECTIONS_PER_HOST = 256  # mitmproxy's 5 would queue the streams of an HTTP/2 client


class Host(Protocol):
    def claim(self, flow: http.HTTPFlow) -> Exchange | None: ...
    def refuse_size(self, flow: http.HTTPFlow, size: int) -> Reply | None: ...
    def log(self, message: str) -> None: ...
    def finished(self, flow: http.HTTPFlow, exchange: Exchange) -> None: ...


@dataclass(slots=True, eq=False)
class _Job:
    stream: Any  # the client's HttpStream
    exchange: Exchange
    attempt: "_UpstreamStream | None" = None
    response: http.Response | None = None
    is_direct: bool = False  # whether data may go straight to the socket, as an HTTP/1.1 chunk


@dataclass(slots=True, eq=False)
class _UpstreamStream:
    stream_id: int  # negative, so never a client's
    job: _Job | None  # None once it is stopped
    request: http.Request
    server: connection.Server | None = None


class Driver:
    """One for each client connection: a server to the client's streams, and a stream to the real servers."""

    def __init__(self, layer: Any, host: Host) -> None:
        self.server = connection.Server(address=None)
        self.jobs: dict[int, _Job] = {}
        self._layer = layer
        self._host = host
        self._attempts: dict[int, _UpstreamStream] = {}
        self._last_id = 0
        self._connecting: dict[Any, _UpstreamStream] = {}
        self._queued: list[_UpstreamStream] = []  # to start or stop
        self._alarm: commands.RequestWakeup | None = None
        self._alarm_at = float("inf")
        self._longest_sleep = layer.context.options.tcp_timeout / 2  # a wake-up counts as activity

    def handle_event(self, event: Any) -> Commands:
        if type(event) is stock.ResponseData:
            attempt = self._attempts.get(event.stream_id)
            return self._advance(attempt.job, event.data) if attempt and attempt.job else iter(())
        return self._handle_other(event)

    def _handle_other(self, event: Any) -> Commands:
        match event:
            case stock.ResponseHeaders():
                yield from self._from_upstream(
                    event, Head(event.response.status_code, event.response.headers.fields)
                )
            case stock.ResponseEndOfMessage():
                yield from self._from_upstream(event, Signal.UPSTREAM_END)
            case stock.ResponseProtocolError():
                yield from self._from_upstream(event, Broken(event.message))
            case stock.RequestEndOfMessage() | stock.RequestProtocolError() if event.stream_id in self.jobs:
                signal = Signal.START if isinstance(event, stock.RequestEndOfMessage) else Signal.CLIENT_LEFT
                yield from self._advance(self.jobs[event.stream_id], signal, may_send=True)
            case stock.GetHttpConnectionCompleted():
                yield from self._connected(self._connecting.pop(event.command), *event.reply)
            case events.Wakeup():
                yield from self._wake(event.command)

    def _from_upstream(self, event: Any, received: Input) -> Commands:
        attempt = self._attempts.get(event.stream_id)
        if attempt and not isinstance(received, Head):
            self._forget(attempt)
        if attempt and attempt.job:
            yield from self._advance(attempt.job, received)

    def _wake(self, alarm: commands.RequestWakeup) -> Commands:
        yield from self._run_queue()
        if alarm is self._alarm:
            self._alarm, self._alarm_at = None, float("inf")
            for job in list(self.jobs.values()):
                if not job.exchange.finished:
                    yield from self._advance(job, Signal.TICK, may_send=True)

    def _advance(self, job: _Job, received: Input, *, may_send: bool = False) -> Commands:
        stream, exchange = job.stream, job.exchange
        if not stream.flow.live:  # killed by the user, or the client left during a hook
            received = Signal.CLIENT_LEFT
            yield stock.ReceiveHttp(
                stock.ResponseProtocolError(stream.stream_id, "killed", stock.ErrorCode.KILL)
            )
        now = time.time()
        todo = exchange.handle(received, now)
        exchange.outcome.added_seconds += time.time() - now
        if exchange.finished:
            del self.jobs[stream.stream_id]
            self._host.finished(stream.flow, exchange)
        for command in todo:
            if job.is_direct and type(command) is bytes:
                yield commands.SendData(stream.context.client, b"%x\r\n%s\r\n" % (len(command), command))
            else:
                yield from self._carry_out(job, command)
        if self._queued:
            # A connection cannot be reused or reset from inside the code that is reading from it.
            yield from self._run_queue() if may_send else [commands.RequestWakeup(0)]
        # A wake-up cannot be cancelled, so all the streams of a connection share one.
        if exchange.wake_at < self._alarm_at and not exchange.finished:
            self._alarm_at = min(exchange.wake_at, now + self._longest_sleep)
            self._alarm = commands.RequestWakeup(max(self._alarm_at - now, 0))
            yield self._alarm

    def _carry_out(self, job: _Job, command: Command) -> Commands:
        stream = job.stream
        to_client: list[Any] = []
        match command:
            case bytes():
                job.is_direct = _may_write_directly(stream)
                to_client = [stock.ResponseData(stream.stream_id, command)]
            case Request():
                self._last_id -= 1
                is_original = command is job.exchange.request
                request = (
                    stream.flow.request if is_original else flows.readdressed(stream.flow.request, command)
                )
                job.attempt = _UpstreamStream(self._last_id, job, request)
                self._queued.append(job.attempt)
            case Action.STOP_UPSTREAM if job.attempt:
                job.attempt.job = None
                self._queued.append(job.attempt)
            case Head():
                job.response = flows.streamed_response(command, stream.flow.request)
                to_client = [stock.ResponseHeaders(stream.stream_id, job.response)]
            case Reply():
                to_client = [
                    stock.ResponseHeaders(stream.stream_id, flows.whole_response(command)),
                    stock.ResponseData(stream.stream_id, command.body),
                    stock.ResponseEndOfMessage(stream.stream_id),
                ]
            case Action.END_STREAM:
                if job.response and job.exchange.recording:
                    job.response.raw_content = b"".join(job.exchange.recording.chunks)
                to_client = [stock.ResponseEndOfMessage(stream.stream_id)]
            case Action.BREAK_STREAM:
                code = stock.ErrorCode.GENERIC_SERVER_ERROR
                to_client = [stock.ResponseProtocolError(stream.stream_id, job.exchange.outcome.error, code)]
            case _ if not isinstance(command, Action):
                self._host.log(command.message)
        return map(stock.ReceiveHttp, to_client)

    def _run_queue(self) -> Commands:
        while self._queued:
            attempt = self._queued.pop(0)
            if attempt.job:
                yield self._connect(attempt, attempt.job.stream.flow.server_conn)
            elif attempt.server and attempt.stream_id in self._attempts:
                self._forget(attempt)
                cancel = stock.RequestProtocolError(attempt.stream_id, "stopped", stock.ErrorCode.CANCEL)
                yield stock.SendHttp(cancel, attempt.server)

    def _connect(self, attempt: _UpstreamStream, last: connection.Server) -> commands.Command:
        # For one client, mitmproxy never retries a failed address, nor lets go of a closed connection.
        for server in [self._layer.context.server, *self._layer.connections]:
            if isinstance(server, connection.Server) and not server.connected:
                server.error = None
                if server.timestamp_end and server is not self._layer.context.server:
                    del self._layer.connections[server]
        request = attempt.request
        address, is_tls = (request.host, request.port), request.scheme == "https"
        command = stock.GetHttpConnection(address, is_tls, last.via, last.transport_protocol)
        self._connecting[command] = attempt
        return command

    def _connected(self, attempt: _UpstreamStream, server: Any, error: str | None) -> Commands:
        if not attempt.job:
            return
        if error:
            yield from self._advance(attempt.job, Broken(error))
            return
        attempt.server = attempt.job.stream.flow.server_conn = server
        if server.alpn == b"h2" and not isinstance(self._layer.connections[server], _JoinedFrames):
            self._layer.connections[server] = _JoinedFrames(self._layer.connections[server])
        self._attempts[attempt.stream_id] = attempt
        self._layer.streams[attempt.stream_id] = self
        body = attempt.request.raw_content
        yield stock.SendHttp(stock.RequestHeaders(attempt.stream_id, attempt.request, not body), server)
        if body:
            yield stock.SendHttp(stock.RequestData(attempt.stream_id, body), server)
        yield stock.SendHttp(stock.RequestEndOfMessage(attempt.stream_id), server)

    def _forget(self, attempt: _UpstreamStream) -> None:
        del self._attempts[attempt.stream_id], self._layer.streams[attempt.stream_id]


class _JoinedFrames:
    """Wraps an HTTP/2 connection, and joins the data that one socket read brought for a stream."""

    def __init__(self, child: Any) -> None:
        self._child = child

    def handle_event(self, event: Any) -> Commands:
        stream_id, pieces = 0, list[bytes]()
        for command in self._child.handle_event(event):
            is_data = type(command) is stock.ReceiveHttp and type(command.event) is stock.ResponseData
            if pieces and not (is_data and command.event.stream_id == stream_id):
                yield stock.ReceiveHttp(stock.ResponseData(stream_id, b"".join(pieces)))
                pieces = []
            if is_data:
                stream_id = command.event.stream_id
                pieces.append(command.event.data)
            else:
                yield command
        if pieces:
            yield stock.ReceiveHttp(stock.ResponseData(stream_id, b"".join(pieces)))


def _may_write_directly(stream: Any) -> bool:
    """Whether the `responseheaders` hooks have run, and nobody wants to see the data that follows."""
    response = stream.flow.response
    return (
        not stream._paused
        and response.stream is True
        and stream.flow.request.is_http11
        and response.headers.get("transfer-encoding") == "chunked"
        and not stream.context.options.store_streamed_bodies
    )


def missing_names() -> list[str]:
    known = SimpleNamespace(**vars(stock), addonmanager=addonmanager, optmanager=optmanager)
    missing = []
    for name in _PRIVATE_NAMES:
        try:
            attrgetter(name)(known)
        except AttributeError:
            missing.append(name)
    return missing


def install(host: Host) -> None:
    """Call this once. It outlasts a reload of the script, so a broken reload sends no tools upstream."""
    stock_connect, stock_check = stock.HttpStream.make_server_connection, stock.HttpStream.check_body_size
    stock_reader = _http1.make_body_reader

    def make_server_connection(stream: Any) -> Generator[Any, Any, bool]:
        exchange = host.claim(stream.flow)
        if exchange is None:
            return (yield from stock_connect(stream))
        layer = next(layer for layer in reversed(stream.context.layers) if isinstance(layer, stock.HttpLayer))
        driver = vars(layer).get("toolemu") or vars(layer).setdefault("toolemu", Driver(layer, host))
        layer.connections[driver.server] = driver
        driver.jobs[stream.stream_id] = _Job(stream, exchange)
        stream.context.server = driver.server
        return True

    def check_body_size(stream: Any, request: bool) -> Generator[Any, Any, bool]:
        reply = host.refuse_size(stream.flow, len(stream.request_body_buf)) if request else None
        if reply is None:
            return (yield from stock_check(stream, request))
        stream.client_state = stream.server_state = stream.state_errored
        stream.flow.live = False
        yield stock.DropStream(stream.stream_id)  # so the rest of the body is read and thrown away
        client = stream.context.client
        yield stock.SendHttp(stock.ResponseHeaders(stream.stream_id, flows.whole_response(reply)), client)
        yield stock.SendHttp(stock.ResponseData(stream.stream_id, reply.body), client)
        yield stock.SendHttp(stock.ResponseEndOfMessage(stream.stream_id), client)
        return True

    def make_body_reader(size: int | None) -> Any:
        return JoinedChunks(stock_reader(size)) if size is None else stock_reader(size)

    stock.HttpStream.make_server_connection = make_server_connection  # type: ignore[method-assign, assignment]
    stock.HttpStream.check_body_size = check_body_size  # type: ignore[method-assign, assignment]
    _skip_idle_addons()
    _http1.make_body_reader = make_body_reader  # type: ignore[assignment]


def _skip_idle_addons() -> None:
    """Most of a request's time goes on offering each hook to some thirty addons that do not have it."""
    manager = ctx.master.addons

    def listeners(event: Any) -> list[Any]:
        return [addon for addon in manager.chain if hasattr(addon, event.name) or hasattr(addon, "addons")]

    async def trigger_event(event: Any) -> None:
        with suppress(exceptions.AddonHalt):
            for addon in listeners(event):
                with addonmanager.safecall():
                    await manager.invoke_addon(addon, event)

    def trigger(event: Any) -> None:
        with suppress(exceptions.AddonHalt):
            for addon in listeners(event):
                with addonmanager.safecall():
                    manager.invoke_addon_sync(addon, event)

    manager.trigger_event, manager.trigger = trigger_event, trigger  # type: ignore[method-assign]


def allow_many_connections(client: connection.Client) -> None:
    if handler := ctx.master.addons.get("proxyserver").connections.get(client.id):
        handler.max_conns = defaultdict(lambda: asyncio.Semaphore(_CONNECTIONS_PER_HOST))


def close_socket(client: connection.Client, ended: connection.Connection) -> None:
    """mitmproxy leaves a socket open when its reader is cancelled while that waits for its turn."""
    handler = ctx.master.addons.get("proxyserver").connections.get(client.id)
    if handler and (leftover := handler.transports.pop(ended, None)) and leftover.writer:
        ended.state = connection.ConnectionState.CLOSED
        leftover.writer.close()


def user_chose(option: str) -> bool:
    """Unlike `has_changed`, this is true of an option that was set to its default."""
    return ctx.options._options[option].value is not optmanager.unset
