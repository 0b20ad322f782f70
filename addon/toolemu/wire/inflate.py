"""Undo a Content-Encoding as the bytes arrive, in pieces small enough to stop a bomb."""

import zlib
from collections.abc import Callable, Iterator
from compression import zstd

import brotli

_PIECE = 1 << 20

type Inflate = Callable[[bytes], Iterator[bytes]]


class CorruptError(Exception):
    pass


class Decompressor:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._inflate: Inflate
        self._ended: Callable[[], bool]
        if encoding in ("gzip", "x-gzip", "deflate"):
            self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 32)
            self._inflate, self._ended = self._from_zlib, lambda: self._zlib.eof
        elif encoding == "br":
            self._brotli = brotli.Decompressor()
            self._inflate, self._ended = self._from_brotli, self._brotli.is_finished
        elif encoding == "zstd":
            self._zstd = zstd.ZstdDecompressor()
            self._inflate, self._ended = self._from_zstd, lambda: self._zstd.eof
        else:
            raise CorruptError(f"the content encoding {encoding!r} is not one of gzip, deflate, br and zstd")

    def feed(self, data: bytes) -> Iterator[bytes]:
        try:
            yield from self._inflate(data)
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise CorruptError(f"its {self._encoding} data is corrupt") from error

    def finish(self) -> None:
        if not self._ended():
            raise CorruptError(f"its {self._encoding} data is cut short")

    def _from_zlib(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._zlib.eof:  # a server may compress each write as a member of its own
                self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 32)
            yield self._zlib.decompress(data, _PIECE)
            data = self._zlib.unused_data if self._zlib.eof else self._zlib.unconsumed_tail

    def _from_brotli(self, data: bytes) -> Iterator[bytes]:
        piece = self._brotli.process(data, output_buffer_limit=_PIECE)
        while piece:
            yield piece
            piece = self._brotli.process(b"", output_buffer_limit=_PIECE)

    def _from_zstd(self, data: bytes) -> Iterator[bytes]:
        while data or not (self._zstd.eof or self._zstd.needs_input):
            if self._zstd.eof:
                self._zstd = zstd.ZstdDecompressor()
            yield self._zstd.decompress(data, _PIECE)
            data = self._zstd.unused_data


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """The whole body, or as much of it as it takes to pass `limit`."""
    if not encoding or not body:
        return body
    decompressor, plain = Decompressor(encoding), bytearray()
    for piece in decompressor.feed(body):
        plain += piece
        if len(plain) > limit:
            return bytes(plain)
    decompressor.finish()
    return bytes(plain)


def decompress_or_keep(body: bytes, encoding: str, limit: int) -> bytes:
    """For a body that is only looked at, and may as well be seen as it came."""
    try:
        return decompress(body, encoding, limit)
    except CorruptError:
        return body
