"""The single-turn cases of the Berkeley Function Calling Leaderboard, read from the user's copy.

An answer lists the accepted values of each argument, and "" among them means that it may be left out.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from toolemu.core.jsonio import Json
from toolemu.lab.eval.checks import Check, Task, any_call, calls, function_tool

DEFAULT_CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
CATEGORIES = (
    *DEFAULT_CATEGORIES,
    "live_simple",
    "live_multiple",
    "live_parallel",
    "live_parallel_multiple",
    "live_irrelevance",
    "live_relevance",
)

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_IGNORED_IN_STRINGS = re.compile(r"[-\s,./_*^]")


class NotBfcl(Exception):
    """The folder does not hold the leaderboard's data."""


def load(
    folder: Path,
    categories: Sequence[str] = DEFAULT_CATEGORIES,
    *,
    sample: int | None = None,
    skip: int = 0,
    seed: int = 0,
) -> list[Task]:
    """Shuffle each category by the seed, pass over `skip` cases and take `sample`."""
    tasks = []
    for category in categories:
        path = _find(folder, category)
        try:
            shuffled = sorted(_read_category(path, category), key=partial(_rank, seed))
        except OSError as error:
            raise NotBfcl(f"cannot read {error.filename}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise NotBfcl(f"{path} or its answers are not in BFCL's format") from None
        tasks += shuffled[skip:][:sample]
    return tasks


def _find(folder: Path, category: str) -> Path:
    name = f"BFCL_v4_{category}.json"
    for place in (folder, folder / "data", folder / "bfcl_eval" / "data"):
        if (place / name).is_file():
            return place / name
    raise NotBfcl(f"{folder} is not a BFCL folder: it has no {name} (the bfcl-eval package has the data)")


def _rank(seed: int, task: Task) -> bytes:
    # Unlike random.shuffle, a hash gives the same order on every version of Python.
    return hashlib.sha256(f"{seed}:{task.name}".encode()).digest()


def _read_category(path: Path, category: str) -> list[Task]:
    cases = _read_lines(path)
    checks: dict[str, Check]
    if category.endswith("relevance"):
        check = calls() if category.endswith("irrelevance") else any_call
        checks = {case["id"]: check for case in cases}
    else:
        answers = _read_lines(path.parent / "possible_answer" / path.name)
        checks = {answer["id"]: _check(answer["ground_truth"]) for answer in answers}
    return [Task(case["id"], category, _request(case), checks[case["id"]]) for case in cases]


def _read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _request(case: Json) -> Json:
    tools = [
        function_tool(function["name"], function["description"], _json_schema(function["parameters"]))
        for function in case["function"]
    ]
    return {"messages": case["question"][0]} | ({"tools": tools} if tools else {})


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


def _check(ground_truth: list[Json]) -> Check:
    return calls(
        *((name, partial(_matches, answer)) for call in ground_truth for name, answer in call.items())
    )


def _matches(answer: Any, value: Any) -> bool:
    match answer, value:
        case dict(), dict():
            return value.keys() <= answer.keys() and all(_field_matches(answer, value, key) for key in answer)
        case list(), list():
            return len(answer) == len(value) and all(map(_matches, answer, value))
        case str(), str():
            return _normalised(answer) == _normalised(value)
    return bool(answer == value) and isinstance(answer, bool) == isinstance(value, bool)


def _field_matches(answer: Json, value: Json, key: str) -> bool:
    accepted = answer[key] if isinstance(answer[key], list) else [answer[key]]
    if key not in value:
        return "" in accepted
    return any(_matches(option, value[key]) for option in accepted)


def _normalised(text: str) -> str:
    return _IGNORED_IN_STRINGS.sub("", text).lower().replace("'", '"')
