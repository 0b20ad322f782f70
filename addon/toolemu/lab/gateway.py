"""A scripted gateway on loopback, for the demo, the tests and the benchmark. No model is behind it."""

import json
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from toolemu.core.jsonio import Json

SSE = {"content-type": "text/event-stream"}


@dataclass(slots=True)
class Received:
    method: str
    target: str
    headers: dict[str, str]  # with names in lower case
    body: bytes
    peer_port: int
    hung_up: Callable[[float], bool]  # waits up to so many seconds for the peer to do so

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(slots=True)
class Answer:
    # An iterable goes out chunked, and ConnectionError from it drops the connection.
    body: bytes | Iterable[bytes]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    in_one_write: bool = False


def json_answer(body: Any, status: int = 200) -> Answer:
    return Answer(json.dumps(body).encode(), status)


def chat_frames(text: str, model: str, finish_reason: str = "stop", size: int = 4) -> Iterator[Json]:
    envelope = {"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "created": 1, "model": model}
    pieces = ({"content": text[start : start + size]} for start in range(0, len(text), size))
    for delta in ({"role": "assistant"}, *pieces, {}):
        yield {
            **envelope,
            "choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else finish_reason}],
        }


def chat_answer(request: Json, text: str, finish_reason: str = "stop") -> Answer:
    """`text` as a Chat reply, in the form that was asked for. Only the messages count as prompt tokens."""
    model = request.get("model", "scripted")
    prompt, completion = len(json.dumps(request["messages"])) // 4, len(text) // 4
    usage = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    if not request.get("stream"):
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": finish_reason,
        }
        envelope = {"id": "chatcmpl-scripted", "object": "chat.completion", "created": 1, "model": model}
        return json_answer({**envelope, "choices": [choice], "usage": usage})
    frames = list(chat_frames(text, model, finish_reason))
    if (request.get("stream_options") or {}).get("include_usage"):
        frames.append({**frames[-1], "choices": [], "usage": usage})
    return Answer(
        [*(b"data: %s\n\n" % json.dumps(frame).encode() for frame in frames), b"data: [DONE]\n\n"], 200, SSE
    )


class ScriptedGateway(ThreadingHTTPServer):
    """Answers each request with `script(request)`, for as long as its `with` block lasts."""

    request_queue_size = 512

    def __init__(
        self, script: Callable[[Received], Answer], tls: ssl.SSLContext | None = None, port: int = 0
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.url = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedGateway

    def handle(self) -> None:
        with suppress(OSError):  # the peer may leave at any time
            super().handle()

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        answer = self.server.script(
            Received(self.command, self.path, headers, body, self.client_address[1], self._hung_up)
        )
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        if isinstance(answer.body, bytes):
            self.send_header("content-length", str(len(answer.body)))
            self.end_headers()
            self.wfile.write(answer.body)
            return
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        chunks = (b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in answer.body if chunk)
        for data in [b"".join(chunks)] if answer.in_one_write else chunks:
            self.wfile.write(data)
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def _hung_up(self, seconds: float) -> bool:
        connection: socket.socket = self.connection
        try:
            return bool(select.select([connection], [], [], seconds)[0]) and not connection.recv(1)
        except OSError:
            return True

    def log_message(self, format: str, *args: Any) -> None:
        pass
