import pytest

from toolemu.apis.gemini.spelling import schema_in

NULL = {"type": "null"}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (
            {"type": "ARRAY", "min_items": "1", "items": {"type": "STRING"}},
            {"type": "array", "minItems": 1, "items": {"type": "string"}},
        ),
        (
            {"type": "STRING", "enum": ["1"], "nullable": True},
            {"type": ["string", "null"], "enum": ["1", None]},
        ),
        ({"type": "INTEGER", "format": "enum", "enum": ["101"]}, {"type": "integer", "enum": [101]}),
        ({"any_of": [{"type": "NULL"}], "type": "TYPE_UNSPECIFIED"}, {"anyOf": [NULL]}),
        ({"ref": "#/defs/a_b", "nullable": True}, {"anyOf": [{"$ref": "#/$defs/a_b"}, NULL]}),
        ({"defs": {"a_b": {"type": "NULL"}}, "property_ordering": ["a"]}, {"$defs": {"a_b": NULL}}),
        (
            {"example": {"a_b": "OBJECT"}, "default": {"type": "X"}},
            {"examples": [{"a_b": "OBJECT"}], "default": {"type": "X"}},
        ),
        (
            {"properties": {name: {"type": "NULL"} for name in ("type", "nullable", "file_path")}},
            {"properties": dict.fromkeys(("type", "nullable", "file_path"), NULL)},
        ),
    ],
)
def test_openapis_dialect_becomes_json_schema(given, meant):
    assert schema_in({"dialect": given}, "plain", "dialect", "tool") == meant
