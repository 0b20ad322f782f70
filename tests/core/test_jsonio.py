import pytest

from toolemu.core.jsonio import model_in


@pytest.mark.parametrize(
    ("body", "model"),
    [
        (b' { "model" : "a/b:1", "messages": [', "a/b:1"),
        (b'{"messages": [{"model": "inner"}], "model": "a", "tools": []}', "a"),
        (rb'{"model": "a\u00e9"}', "aé"),
        (b'{"messages": [], "metadata": {"model": "inner"}}', None),
        (rb'{"messages": "\"model\": \"quoted\"}"}', None),
        (b'{"model": 7}', None),
        (b"\x1f\x8b", None),
    ],
)
def test_model_in(body, model):
    assert model_in(body) == model
