"""HTTP as bytes: messages and their headers, content encodings, and the frames of a stream."""

from toolemu.wire.messages import (
    BODY_HEADERS,
    Head,
    Headers,
    Request,
    content_encoding,
    for_new_body,
    header,
    headers_without,
    is_harmless_segment,
    path_of,
)

__all__ = [
    "BODY_HEADERS",
    "Head",
    "Headers",
    "Request",
    "content_encoding",
    "for_new_body",
    "header",
    "headers_without",
    "is_harmless_segment",
    "path_of",
]
