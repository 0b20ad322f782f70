"""The files of the Berkeley Function Calling Leaderboard, and its way of declaring a function."""

import json
from pathlib import Path

from toolemu.core.jsonio import Json
from toolemu.lab.eval.checks import function_tool

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


class NotBfcl(Exception):
    """The folder does not hold the leaderboard's data."""


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def read_answers(cases: Path) -> Json:
    """The ground truth of each case in a file, by the case's id."""
    answers = read_lines(cases.parent / "possible_answer" / cases.name)
    return {answer["id"]: answer["ground_truth"] for answer in answers}


def as_tool(function: Json) -> Json:
    return function_tool(function["name"], function["description"], _json_schema(function["parameters"]))


def _json_schema(schema: Json) -> Json:
    """BFCL names its types as Python does."""
    converted = dict(schema)
    if schema.get("type") == "any":
        del converted["type"]
    elif "type" in schema:
        converted["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if "items" in schema:
        converted["items"] = _json_schema(schema["items"])
    if "properties" in schema:
        converted["properties"] = {name: _json_schema(part) for name, part in schema["properties"].items()}
    return converted
