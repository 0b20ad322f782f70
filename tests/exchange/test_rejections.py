import pytest

from toolemu.exchange.knowledge import MAX_FACTS, Key, Memory
from toolemu.exchange.rejections import is_missing_route


@pytest.mark.parametrize(
    ("status", "body", "missing"),
    [
        (404, "404 page not found", True),
        (404, "", True),
        (405, '{"detail": "Method Not Allowed"}', True),
        (404, "<html><script>function model() {}</script>", True),
        (404, '{"error": {"message": "Invalid URL (POST /v1/responses)"}}', True),
        (404, '{"error": "Route /v1/responses not found. Try /v1/models"}', True),
        (200, '{"error": "Unexpected endpoint or method. (POST /v1/responses)"}', True),
        (404, '{"error": {"message": "qwen3 does not exist"}}', False),
        (404, '{"error": {"message": "No such thing", "code": "model_not_found"}}', False),
        (404, "model not found", False),
        (404, '{"error": {"message": "No endpoints found that support tool use."}}', False),
        (404, '{"error": {"message": "Previous response with id r not found."}}', False),
        (400, '{"error": {"message": "Bad input"}}', False),
    ],
)
def test_a_missing_route(status, body, missing):
    assert is_missing_route(status, body.encode(), "qwen3", "/responses") is missing


def test_memory_forgets_its_oldest_fact_when_it_is_full():
    memory = Memory()
    keys = [Key("endpoint", b"", "chat", str(n)) for n in range(MAX_FACTS + 1)]
    for key in keys:
        memory.put(key, True, until=1)
    assert [key for key in keys if not memory.get(key, now=0)] == keys[:1]
