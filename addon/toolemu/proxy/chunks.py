"""Read at once the HTTP/1.1 chunks that one socket read brought, so that the layers above run only once."""

import re

_NEXT_CHUNK = re.compile(rb"\r\n([0-9A-Fa-f]{1,8})\r\n")


def whole_chunks(received: bytes) -> tuple[bytes, int]:
    """The data of the whole, plain chunks at the start of `received`, and how many bytes they take up.

    It starts and stops where h11 does: after a chunk's data, and before that chunk's line end.
    """
    pieces, position = [], 0
    while (header := _NEXT_CHUNK.match(received, position)) and (size := int(header[1], 16)):
        start = header.end()
        if start + size > len(received):
            break
        position = start + size
        pieces.append(received[start:position])
    return b"".join(pieces), position
