import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from toolemu.policy import validate
from toolemu.policy.validate import Budget

BLOW_UP = {
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
}
SLOW, BAIT = "^(a|aa)+$", "a" * 80 + "!"
STRING, BROKEN = {"type": "string"}, {"pattern": "("}
SOUND, INCOMPLETE = ("", True), ("", False)


@pytest.fixture(autouse=True)
def any_machine_is_fast_enough(monkeypatch):
    monkeypatch.setattr(validate, "CALL_SECONDS", 30)
    monkeypatch.setattr(validate, "REPLY_SECONDS", 90)


def check(value, schema, budget=None):
    checked = validate.check(json.dumps(value), schema, budget or Budget())
    return checked.problems, checked.is_complete


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (19.99, {"multipleOf": 0.01}),
        ("é", {"pattern": r"^(?<letter>\p{L})$"}),
        ({"a": "x"}, {"properties": {"a": {"type": "string", "required": True}}}),
        (None, {"type": "string", "nullable": True}),
        ([1, "a"], {"items": [{"type": "integer"}, {"type": "string"}]}),
        ([{"a": n} for n in range(20_000)], {"uniqueItems": True}),
        (1, {**BLOW_UP, "$ref": "#/$defs/d0"}),
        ("a", {"type": "string", "enum": None, "format": None}),
        ("2026-01-02", {"oneOf": [{**STRING, "format": "date"}, {**STRING, "format": "date-time"}]}),
        ("a", {"not": {"format": "email"}}),
        ("a", {"anyOf": [BROKEN, STRING]}),
        ("a", {"oneOf": [{**BROKEN, "type": "integer"}, STRING]}),
        ({"default": 1}, {"properties": {"default": {}, "$schema": {}}, "additionalProperties": False}),
    ],
)
def test_valid(value, schema):
    assert check(value, schema) == SOUND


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
        ({BAIT: 1}, {"patternProperties": {SLOW: {}}, "unevaluatedProperties": False}),
        ("a", {"not": BROKEN}),
        ("a", {"oneOf": [BROKEN, STRING]}),
        ("a", {"if": BROKEN, "then": False}),
        (["a"], {"contains": BROKEN}),
    ],
)
def test_a_skipped_rule_refuses_nothing_and_leaves_the_check_incomplete(value, schema):
    assert check(value, schema) == INCOMPLETE


def test_no_file_is_read(tmp_path):
    (tmp_path / "never.json").write_text("false")
    assert check(1, {"$ref": (tmp_path / "never.json").as_uri()}) == INCOMPLETE


def test_a_long_value_is_not_quoted_in_full():
    problem, _ = check("x" * 100_000, {"type": "integer"})
    assert len(problem) < 400
    assert problem.endswith("is not of type 'integer'")


@pytest.mark.parametrize(
    ("schema", "sound", "faulty"),
    [
        ({"items": [STRING], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"maximum": 0, "exclusiveMaximum": False}, 0, 1),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"dependencies": {"a": {"required": ["b"]}}}, {"b": 1}, {"a": 1}),
        ({"type": "INTEGER"}, 1, [1]),
        ({"oneOf": [{"type": "STRING"}, {"type": ["INTEGER"]}]}, "a", None),
        ({"patternProperties": {"^x-": STRING}, "additionalProperties": False}, {"x-a": "b"}, {"force": "b"}),
        ({"patternProperties": {"^x-": STRING}}, {"y": 1}, {"x-a": 1}),
        ({"not": {"pattern": r"\u{1F600}"}}, "abc", "😀"),
        ({"items": [STRING, {"$ref": "#/items/0"}]}, ["a", "b"], ["a", 1]),
        ({"nullable": True, "$ref": "#/definitions/a", "definitions": {"a": STRING}}, None, 1),
        ({"$ref": "#a", "$defs": {"b": {"$anchor": "a", **STRING}}}, "a", 1),
        (
            {"$id": "urn:a", "items": {"$id": "urn:b", "$ref": "#/$defs/c", "$defs": {"c": STRING}}},
            ["a"],
            [1],
        ),
        (
            {"$schema": "http://json-schema.org/draft-04/schema#", "type": "array", "items": {"$ref": "#"}},
            [[]],
            [1],
        ),
    ],
)
def test_each_drafts_habits_are_enforced(schema, sound, faulty):
    assert check(sound, schema) == SOUND
    assert check(faulty, schema)[0]


@pytest.mark.parametrize(
    ("pattern", "sound", "faulty"),
    [
        (r"^[^]+\.[a-z]+$", "a\n.txt", ".txt"),
        (r"^(?<a>.)\k<a>$", "xx", "xy"),
        (r"^\W+$", "東京", "a"),
        (r"^[\W\d]+$", "東京1^`", "_"),
        (r"^\w+$", "a_1", "東京"),
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^\d$", "3", "٣"),
        (r"a\b", "aé", "ab"),
        (r"^[a-z]+$", "main", "main\n"),
        (r"^[$.]\$$", "$$", "a$"),
        (r"^a.b$", "a b", "a\rb"),
        (r"(?s)^a.b$", "a\nb", "a\nb\n"),
        (r"^[\u{1F600}-\u{1F64F}]\uD83D\uDE00\u00e9\cJ$", "🙂😀é\n", "a😀é\n"),
        (r"^/users/{id}$", "/users/{id}", "/users"),
        (r"^(a{40}){2}b{50}c{50}$", "a" * 80 + "b" * 50 + "c" * 50, "abc"),
    ],
)
def test_a_pattern_means_what_it_does_in_ecmascript(pattern, sound, faulty):
    assert check(sound, {"pattern": pattern}) == SOUND
    assert "does not match" in check(faulty, {"pattern": pattern})[0]


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_deep_value_of_a_recursive_schema_is_checked_whole(keyword):
    operations = [
        {"type": "object", "properties": {"args": {"items": {"$ref": "#"}}, "op": {"const": name}}}
        for name in ("add", "sub", "mul", "div")
    ]
    schema, sound, faulty = {keyword: [*operations, {"type": "number"}]}, 1, "one"
    for _ in range(31):
        sound, faulty = {"op": "div", "args": [sound, 2]}, {"op": "div", "args": [faulty, 2]}
    assert check(sound, schema) == SOUND
    assert "'one' is not of type" in check(faulty, schema)[0]


def test_a_slow_call_spends_only_its_own_time_until_the_replys_is_gone(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr("time.thread_time", lambda: next(ticks))
    budget, schema, slow = Budget(), {"items": STRING}, ["a"] * 1000
    assert check(slow, schema, budget) == INCOMPLETE
    assert check(["a"], schema, budget) == SOUND
    assert check([1, *slow], schema, budget)[0]
    assert check(slow, schema, budget) == INCOMPLETE
    assert check(["a"], schema, budget) == INCOMPLETE


def test_a_schema_is_prepared_once_a_reply():
    budget, schema = Budget(), {"type": "object"}
    assert budget.prepared(schema) is budget.prepared(schema)


def _schemas_around(inner):
    several, named = st.lists(inner, min_size=1, max_size=3), st.dictionaries(st.sampled_from("ab"), inner)
    single = "not if then else items contains additionalProperties unevaluatedProperties unevaluatedItems"
    rules = {
        **dict.fromkeys(single.split(), inner),
        **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
        **dict.fromkeys(["properties", "patternProperties", "dependentSchemas"], named),
    }
    rule = st.one_of([st.tuples(st.just(name), values) for name, values in rules.items()])
    return st.lists(rule, min_size=1, max_size=3).map(dict)


_LEAVES = st.sampled_from([True, False, STRING, {"type": "object"}, {"minimum": 1}, {"required": ["a"]}])
_VALUES = st.recursive(
    st.sampled_from([0, 1, "a", None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=5,
)


@settings(deadline=None, max_examples=300, derandomize=True)
@given(
    st.lists(_VALUES, min_size=5, max_size=5),
    _schemas_around(st.recursive(_LEAVES, _schemas_around, max_leaves=4)),
)
def test_our_keywords_agree_with_the_librarys(values, schema):
    for value in values:
        problems, is_complete = check(value, schema)
        assert is_complete
        assert (not problems) == Draft202012Validator(schema).is_valid(value)
