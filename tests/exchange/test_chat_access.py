import pytest

from toolemu.apis import APIS
from toolemu.exchange.chat_access import for_chat

BEARER = (b"authorization", b"Bearer own")


@pytest.mark.parametrize(
    ("api", "headers", "query", "wanted"),
    [
        ("messages", (), "", ((), "")),
        ("messages", (BEARER, (b"x-api-key", b"other")), "", ((BEARER,), "")),
        ("messages", (), "=x", ((), "=x")),
        ("gemini", ((b"x-goog-api-key", b"own"),), "key=other", ((BEARER,), "")),
    ],
    ids=["no key", "its own bearer", "a value with no name", "header before query"],
)
def test_a_translated_request_has_at_most_one_key(api, headers, query, wanted):
    assert for_chat(APIS[api], headers, query) == wanted
