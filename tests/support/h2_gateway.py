"""The scripted gateway's script, served over HTTP/2."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from toolemu.lab.gateway import Received


@dataclass
class GoAway:
    """In place of an Answer: end the connection, and name the last stream that was taken up."""

    last_stream_id: int


@contextmanager
def h2_gateway(script, tls):
    """Yields its URL."""
    tls.set_alpn_protocols(["h2"])

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=_Connection(script).serve, args=(tls, listener.accept()[0]), daemon=True
                ).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"https://localhost:{listener.getsockname()[1]}"


class _Connection:
    def __init__(self, script):
        self._script = script
        self._h2 = h2.connection.H2Connection(h2.config.H2Configuration(False, header_encoding="utf-8"))
        self._lock = threading.Lock()
        self._streams = {}

    def serve(self, tls, plain):
        with suppress(OSError), tls.wrap_socket(plain, server_side=True) as self._socket:
            self._send(self._h2.initiate_connection)
            self._socket.settimeout(1)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := self._receive():
                for event in self._send(self._h2.receive_data, data):
                    self._handle(event)
        for _, _, reset in self._streams.values():
            reset.set()

    def _receive(self):
        while True:
            select.select([self._socket], [], [])
            with suppress(TimeoutError), self._lock:  # one TLS socket cannot be read and written at once
                return self._socket.recv(65536)

    def _handle(self, event):
        if isinstance(event, h2.events.RequestReceived):
            self._streams[event.stream_id] = dict(event.headers), bytearray(), threading.Event()
        elif isinstance(event, h2.events.DataReceived):
            self._streams[event.stream_id][1].extend(event.data)
            self._send(self._h2.acknowledge_received_data, event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            threading.Thread(target=self._answer, args=(event.stream_id,), daemon=True).start()
        elif isinstance(event, h2.events.StreamReset):
            self._streams[event.stream_id][2].set()

    def _answer(self, stream_id):
        headers, body, reset = self._streams[stream_id]
        port = self._socket.getpeername()[1]
        answer = self._script(
            Received(headers[":method"], headers[":path"], headers, bytes(body), port, reset.wait)
        )
        if isinstance(answer, GoAway):
            self._send(self._h2.close_connection, 0, None, answer.last_stream_id)
            return
        with suppress(h2.exceptions.ProtocolError, OSError):
            self._send(
                self._h2.send_headers, stream_id, [(":status", str(answer.status)), *answer.headers.items()]
            )
            chunks = [answer.body] if isinstance(answer.body, bytes) else answer.body
            for group in [chunks] if answer.in_one_write else ([chunk] for chunk in chunks):
                self._send(self._send_data, stream_id, group)
            self._send(self._h2.end_stream, stream_id)

    def _send_data(self, stream_id, chunks):
        for chunk in chunks:
            self._h2.send_data(stream_id, chunk)

    def _send(self, action, *arguments):
        with self._lock:
            result = action(*arguments)
            self._socket.sendall(self._h2.data_to_send())
            return result
