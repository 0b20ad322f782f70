"""Fuzz the reader of reply bodies: any split gives the same payloads. Run it through scripts/fuzz.

An input is one byte that picks the mode and the chunk size, then the body.
"""

import os
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toolemu"]):
    from toolemu.wire.sse import PayloadSplitter

SEEDS = (
    b'data: {"a": 1}\n\ndata: [DONE]\n\n',
    b'\xef\xbb\xbf: ping\r\n\r\nevent: error\r\ndata: {"a":\r\ndata: 1}\r\n\r\n',
    b"event: x\rdata:1\r\rdata: cut",
    b'{"a": 1}\n{"b": 2}\n',
    b' \n{\n  "a": [1]\n}',
    b"[1]",
)


def payloads(chunks: list[bytes], json_lines: bool) -> list[tuple[type, bytes]]:
    splitter = PayloadSplitter(json_lines=json_lines)
    found = [payload for chunk in chunks for payload in splitter.feed(chunk)] + splitter.finish()
    return [(type(payload), payload) for payload in found]


def check(data: bytes) -> None:
    size, json_lines = divmod(data[0] if data else 0, 2)
    size, body = size % 7 + 1, data[1:]
    chunks = [body[i : i + size] for i in range(0, len(body), size)]
    assert payloads(chunks, bool(json_lines)) == payloads([body], bool(json_lines))


if __name__ == "__main__":
    for number, seed in enumerate(SEEDS):
        Path(os.environ["CORPUS"], f"seed-{number}").write_bytes(b"\0" + seed)
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
