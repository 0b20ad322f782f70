"""Between mitmproxy's HTTP objects and the core's plain ones."""

import time
from http import HTTPStatus

from mitmproxy import http

from toolemu import wire
from toolemu.exchange.commands import Reply
from toolemu.wire import Head, Headers, Request

_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
_REASONS = {status.value: status.phrase.encode() for status in HTTPStatus}


def readdressed(original: http.Request, request: Request) -> http.Request:
    """`request`, addressed as `original` was."""
    made = original.copy()
    made.method, made.path = request.method, request.target
    made.headers, made.raw_content = http.Headers(request.headers), request.body
    return made


def whole_response(reply: Reply) -> http.Response:
    headers = wire.headers_without(reply.head.headers, _FRAMING)
    return _response(reply.head.status, (*headers, (b"content-length", b"%d" % len(reply.body))))


def streamed_response(head: Head, request: http.Request) -> http.Response:
    headers = head.headers
    is_framed = head.status in (204, 304) or any(name.lower() in _FRAMING for name, _ in headers)
    if request.is_http11 and not is_framed:
        headers += ((b"transfer-encoding", b"chunked"),)
    response = _response(head.status, headers)
    response.stream = True
    return response


def _response(status: int, headers: Headers) -> http.Response:
    return http.Response(
        b"HTTP/1.1", status, _REASONS.get(status, b""), headers, None, None, time.time(), None
    )
