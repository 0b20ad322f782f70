"""The cases of the Berkeley Function Calling Leaderboard, read from the user's copy.

A single-turn answer lists the accepted values of each argument, and "" among them means that it is optional.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from toolemu.core.jsonio import Json
from toolemu.lab.eval import bfcl_multi_turn
from toolemu.lab.eval.bfcl_files import NotBfcl, as_tool, read_answers, read_lines
from toolemu.lab.eval.bfcl_pool import pooled
from toolemu.lab.eval.checks import Task, any_call, calls
from toolemu.lab.eval.dialogue import Playable

DEFAULT_CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
CATEGORIES = (
    *DEFAULT_CATEGORIES,
    "live_simple",
    "live_multiple",
    "live_parallel",
    "live_parallel_multiple",
    "live_irrelevance",
    "live_relevance",
    *bfcl_multi_turn.CATEGORIES,
)

_IGNORED_IN_STRINGS = re.compile(r"[-\s,./_*^]")


def load(
    folder: Path,
    categories: Sequence[str] = DEFAULT_CATEGORIES,
    *,
    sample: int | None = None,
    skip: int = 0,
    seed: int = 0,
    pool: int = 0,
) -> list[Playable]:
    """Shuffle each category by the seed, pass over `skip` cases and take `sample`."""
    tasks: list[Playable] = []
    for category in categories:
        path = _find(folder, category)
        try:
            shuffled = sorted(_read_category(path, category), key=partial(_rank, seed))
        except OSError as error:
            raise NotBfcl(f"cannot read {error.filename}: {error.strerror}") from None
        except ValueError, LookupError, TypeError, AttributeError:
            raise NotBfcl(f"{path} or its answers are not in BFCL's format") from None
        chosen = shuffled[skip:][:sample]
        tasks += pooled(chosen, shuffled, pool) if pool else chosen
    return tasks


def _find(folder: Path, category: str) -> Path:
    name = f"BFCL_v4_{category}.json"
    for place in (folder, folder / "data", folder / "bfcl_eval" / "data"):
        if (place / name).is_file():
            return place / name
    raise NotBfcl(f"{folder} is not a BFCL folder: it has no {name} (the bfcl-eval package has the data)")


def _rank(seed: int, task: Playable) -> bytes:
    # Unlike random.shuffle, a hash gives the same order on every version of Python.
    return hashlib.sha256(f"{seed}:{task.name}".encode()).digest()


def _read_category(path: Path, category: str) -> Sequence[Playable]:
    if category in bfcl_multi_turn.CATEGORIES:
        return bfcl_multi_turn.read_category(path, category)
    cases = read_lines(path)
    if category.endswith("relevance"):
        check = calls() if category.endswith("irrelevance") else any_call
        return [Task(case["id"], category, _request(case), check) for case in cases]
    answers = read_answers(path)
    return [_task_with_calls(case, category, answers[case["id"]]) for case in cases]


def _task_with_calls(case: Json, category: str, ground_truth: list[Json]) -> Task:
    expected = [(name, partial(_matches, answer)) for call in ground_truth for name, answer in call.items()]
    return Task(case["id"], category, _request(case), calls(*expected), calls_to_await=len(expected))


def _request(case: Json) -> Json:
    tools = [as_tool(function) for function in case["function"]]
    return {"messages": case["question"][0]} | ({"tools": tools} if tools else {})


def _matches(answer: Any, value: Any) -> bool:
    match answer, value:
        case dict(), dict():
            return value.keys() <= answer.keys() and all(_field_matches(answer, value, key) for key in answer)
        case list(), list():
            return len(answer) == len(value) and all(map(_matches, answer, value, strict=True))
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
