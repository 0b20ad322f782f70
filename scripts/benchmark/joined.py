"""The addon of a mitmdump that has toolemu's transport, with its chunk reader, and only relays.

What toolemu costs beyond this is the cost of its own code.
"""

from mitmproxy import connection, http

from toolemu.exchange.commands import Broken, Input, Signal
from toolemu.proxy import flows, internals
from toolemu.proxy.internals import Alarm, ClientStream, Commands, VirtualServer
from toolemu.wire import Head


class Relay(VirtualServer):
    def __init__(self, first: ClientStream) -> None:
        super().__init__(first)
        self.clients: dict[int, ClientStream] = {}  # by attempt, whose id is the stream's, negated

    def on_client(self, stream_id: int, signal: Signal) -> Commands:
        if signal is Signal.START:
            flow = self.clients[-stream_id].flow
            yield self.connect(-stream_id, flow.request, like=flow.server_conn)

    def on_connected(self, attempt_id: int, server: connection.Server, *, is_reused: bool) -> Commands:
        yield from self.send(attempt_id, self.clients[attempt_id].flow.request, server)

    def on_upstream(self, attempt_id: int, received: Input) -> Commands:
        client = self.clients[attempt_id]
        if isinstance(received, Head):
            yield client.send_head(flows.streamed_response(received, client.flow.request))
        elif isinstance(received, bytes):
            yield client.send_data(received)
        else:
            yield self.clients.pop(attempt_id).end()

    def on_unanswered(self, attempt_id: int, broken: Broken) -> Commands:
        yield self.clients.pop(attempt_id).break_off(broken.reason)

    def on_alarm(self, alarm: Alarm) -> Commands:
        return iter(())


class RelayEverything:
    max_request_bytes = 1 << 30

    def claim(self, stream: ClientStream) -> Relay:
        known = stream.virtual_server
        relay = known if isinstance(known, Relay) else Relay(stream)
        relay.clients[-stream.id] = stream
        return relay

    def judge_large(self, flow: http.HTTPFlow, body_so_far: bytes) -> None:
        return None


def running() -> None:
    internals.install(RelayEverything())
