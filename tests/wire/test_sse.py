import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolemu.proxy.internals import JoinedChunks
from toolemu.wire.sse import ErrorPayload, PayloadSplitter

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def bodies(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map(b"".join)


def payloads(chunks, json_lines=False):
    splitter = PayloadSplitter(json_lines=json_lines)
    found = [payload for chunk in chunks for payload in splitter.feed(chunk)] + splitter.finish()
    return [(payload, isinstance(payload, ErrorPayload)) for payload in found]


@pytest.mark.parametrize(
    ("body", "json_lines", "expected"),
    [
        (b"data: a\ndata: b\n\n: c\n\nevent: error\ndata:d", False, [(b"a\n b", False), (b"d", True)]),
        (b'{"a":\n1}\n', False, [(b'{"a":\n1}\n', False)]),
        (b'{"a":1}\r\n{"b":2}', True, [(b'{"a":1}', False), (b'{"b":2}', False)]),
        (b'{\n"a":1}', True, [(b'{\n"a":1}', False)]),
        ('data: "\u2028\x85"\n\n'.encode(), False, [('"\u2028\x85"'.encode(), False)]),
    ],
)
def test_payloads(body, json_lines, expected):
    assert payloads([body], json_lines) == expected


@seeded
@given(
    bodies(b"data:", b"event: error", b"\r", b"\n", b" ", b"{", b'"', b"x", b"\xef\xbb\xbf"), st.booleans()
)
def test_any_split_gives_the_same_payloads(body, json_lines):
    assert payloads([bytes([byte]) for byte in body], json_lines) == payloads([body], json_lines)


def dechunked(wrap, body, size):
    reader, buffer, data = wrap(h11._readers.ChunkedReader()), h11._receivebuffer.ReceiveBuffer(), b""
    try:
        for start in range(0, len(body), size):
            buffer += body[start : start + size]
            while event := reader(buffer):
                if isinstance(event, h11.EndOfMessage):
                    return data, "ended"
                data += event.data
    except h11.ProtocolError:
        return data, "broken"
    return data, "open"


@seeded
@given(
    bodies(b"2\r\nab\r\n", b"A\r\n\r\n1\r\nx\r\n..\r\n", b"1;x=y\r\nc\r\n", b"0\r\n\r\n", b"1\r\nde"),
    st.integers(1, 99),
)
def test_joined_chunks_read_as_h11_reads_them(body, size):
    assert dechunked(JoinedChunks, body, size) == dechunked(lambda reader: reader, body, size)
