import json

import pytest

from toolemu.policy.validate import Checker

BLOW_UP = {
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
}
SLOW, BAIT = "^(a|aa)+$", "a" * 80 + "!"


def check(value, schema):
    checker = Checker()
    return checker.problems(json.dumps(value), schema), checker.unchecked


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (19.99, {"multipleOf": 0.01}),
        ("é", {"pattern": r"^(?<letter>\p{L})$"}),
        ({"a": "x"}, {"properties": {"a": {"type": "string", "required": True}}}),
        (None, {"type": "string", "nullable": True}),
        ([1, "a"], {"items": [{"type": "integer"}, {"type": "string"}]}),
        ([{"a": n} for n in range(20_000)], {"uniqueItems": True}),
        ({BAIT: 1}, {"patternProperties": {SLOW: {}}, "additionalProperties": False}),
        ({"default": 1}, {"properties": {"default": {}, "$schema": {}}, "additionalProperties": False}),
    ],
)
def test_valid(value, schema):
    assert check(value, schema) == ("", 0)


@pytest.mark.parametrize(
    ("value", "schema", "problem"),
    [
        (19.995, {"multipleOf": 0.01}, "not a multiple"),
        ("1", {"pattern": r"^\p{L}$"}, "does not match"),
        ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], {"uniqueItems": True}, "not unique"),
        (
            {"a": [True]},
            {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"items": {"type": "integer"}}}},
            "$.a[0]",
        ),
        ({"a": 1}, {"properties": {"a": {"type": "strng"}}, "required": ["b"]}, "'b' is a required"),
    ],
)
def test_invalid(value, schema, problem):
    assert problem in check(value, schema)[0]


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (BAIT, {"pattern": SLOW}),
        (BAIT, {"allOf": [{"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}]}),
        ({BAIT: 1}, {"$ref": "#/enum/0", "enum": [{"patternProperties": {SLOW: {}}}, {BAIT: 1}]}),
        ("a", {"pattern": "((a{999}){999}){999}"}),
        ("a", {"pattern": "("}),
        (1, {"$ref": "#"}),
        (1, {**BLOW_UP, "$ref": "#/$defs/d0"}),
    ],
)
def test_what_cannot_be_checked_in_bounds_is_counted(value, schema):
    assert check(value, schema) == ("", 1)


def test_no_file_is_read(tmp_path):
    (tmp_path / "never.json").write_text("false")
    assert check(1, {"$ref": (tmp_path / "never.json").as_uri()}) == ("", 1)


def test_a_long_value_is_not_quoted_in_full():
    problem, _ = check("x" * 100_000, {"type": "integer"})
    assert len(problem) < 400
    assert problem.endswith("is not of type 'integer'")
