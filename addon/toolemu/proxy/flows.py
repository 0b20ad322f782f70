"""Between mitmproxy's HTTP objects and the core's plain ones."""

import time
from http import HTTPStatus

from mitmproxy import http

from toolemu import wire
from toolemu.exchange.vocabulary import Reply
from toolemu.wire import Head, Headers, Request

_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
_REASONS = {status.value: status.phrase.encode() for status in HTTPStatus}


def plain_request(request: http.Request) -> Request:
    origin = f"{request.scheme}://{request.pretty_host}:{request.port}"
    return Request(request.method, origin, request.path, request.headers.fields, request.raw_content or b"")


def like(original: http.Request, request: Request) -> http.Request:
    """`request`, addressed as `original` was."""
    data, now = original.data, time.time()
    target = request.target.encode("utf-8", "surrogateescape")
    line = (request.method.encode(), data.scheme, data.authority, target, data.http_version)
    return http.Request(data.host, data.port, *line, request.headers, request.body, None, now, now)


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
