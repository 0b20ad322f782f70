"""BFCL's multi-turn cases, played on the simulators in the user's copy of its package.

BFCL hands a model's calls to eval(). Here a call only selects a declared method, and its arguments are data.
"""

import ast
import copy
import importlib
import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.lab.client import ToolCall
from toolemu.lab.eval.bfcl_files import NotBfcl, as_tool, read_answers, read_lines
from toolemu.lab.eval.dialogue import Dialogue, Verdict

CATEGORIES = ("multi_turn_base", "multi_turn_miss_func", "multi_turn_miss_param", "multi_turn_long_context")

_PACKAGE = "bfcl_eval.eval_checker.multi_turn_eval.func_source_code"
_MODULES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "TwitterAPI": "posting_api",
    "VehicleControlAPI": "vehicle_control",
}
_MOST_REPLIES_A_TURN = 20
_MORE_FUNCTIONS = {"role": "user", "content": "You have more functions now. Please go on."}


@dataclass(frozen=True, slots=True)
class _Api:
    simulator: type
    tools: Mapping[str, Json]  # by name


class _World:
    """A case's simulators, in their starting state."""

    def __init__(self, apis: Mapping[str, _Api], config: Json, long_context: bool) -> None:
        self._simulators = {name: api.simulator() for name, api in apis.items()}
        self._owners = {tool: self._simulators[name] for name, api in apis.items() for tool in api.tools}
        for name, simulator in self._simulators.items():
            if hasattr(simulator, "_load_scenario"):
                simulator._load_scenario(copy.deepcopy(config.get(name, {})), long_context=long_context)

    def state(self) -> list[Json]:
        return [
            {name: value for name, value in vars(simulator).items() if not name.startswith("_")}
            for simulator in self._simulators.values()
        ]

    def run_call(self, call: ToolCall, offered: Mapping[str, Json]) -> str:
        if call.name not in offered:
            return f"Error: there is no function named {call.name}."
        if (arguments := jsonio.object_in(call.arguments)) is None:
            return "Error: the arguments are not a JSON object."
        return self._run(call.name, [], arguments)

    def run_answer(self, source: str) -> str:
        """An answer is a call in Python's syntax, such as `sort('a.txt')`."""
        match ast.parse(source, mode="eval").body:
            case ast.Call(ast.Name(name), positional, keywords):
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                return self._run(name, [ast.literal_eval(each) for each in positional], named)
        raise NotBfcl(f"the answer {source} is not a call")

    def _run(self, name: str, positional: list[Any], named: Json) -> str:
        try:
            result = getattr(self._owners[name], name)(*positional, **named)
        except Exception as error:  # a simulator raises whatever a wrong argument leads to
            return f"Error: {error}"
        return result if isinstance(result, str) else json.dumps(result, default=str)


@dataclass(frozen=True, slots=True)
class MultiTurnCase:
    name: str
    group: str
    case: Json
    answers: Sequence[Sequence[str]]  # the right calls of each turn
    apis: Mapping[str, _Api]

    def play(self, dialogue: Dialogue) -> Verdict:
        """After each turn the state must equal the answer's, and the answer's results must have been got."""
        world, expected_world = self._new_world(), self._new_world()
        results: Counter[str] = Counter()
        for turn, (messages, answer) in enumerate(zip(self.case["question"], self.answers, strict=True)):
            offered = self._offered(turn)
            dialogue.add({"messages": messages or [_MORE_FUNCTIONS], "tools": list(offered.values())})
            new_results = _play_turn(dialogue, world, offered)
            if new_results is None:
                return Verdict(f"turn {turn + 1}: still calling after {_MOST_REPLIES_A_TURN} replies")
            results.update(new_results)
            expected_results = Counter(map(expected_world.run_answer, answer))
            if not answer:  # a function or a value is missing, and the next turn supplies it
                continue
            if not new_results:
                return Verdict(f"turn {turn + 1}: made no call")
            if world.state() != expected_world.state():
                return Verdict(f"turn {turn + 1}: wrong state")
            if not expected_results <= results:
                return Verdict(f"turn {turn + 1}: a needed call is missing")
        return Verdict(None)

    def _new_world(self) -> _World:
        return _World(self.apis, self.case["initial_config"], self.group.endswith("long_context"))

    def _offered(self, turn: int) -> dict[str, Json]:
        arrivals = self.case.get("missed_function", {})
        held_back = {name for arrival, names in arrivals.items() if int(arrival) > turn for name in names}
        tools = {name: tool for api in self.apis.values() for name, tool in api.tools.items()}
        return {name: tool for name, tool in tools.items() if name not in held_back}


def read_category(path: Path, category: str) -> list[MultiTurnCase]:
    answers = read_answers(path)
    cases = []
    for case in read_lines(path):
        apis = {name: _load_api(path.parent, name) for name in case["involved_classes"]}
        cases.append(MultiTurnCase(case["id"], category, case, answers[case["id"]], apis))
    return cases


def _play_turn(dialogue: Dialogue, world: _World, offered: Mapping[str, Json]) -> list[str] | None:
    """The results of the turn's calls, or None if the model never stops calling."""
    results: list[str] = []
    for _ in range(_MOST_REPLIES_A_TURN):
        if not (calls := dialogue.ask().calls):
            return results
        latest = [world.run_call(call, offered) for call in calls]
        dialogue.give_results(latest)
        results += latest
    return None


@cache
def _load_api(data: Path, name: str) -> _Api:
    functions = read_lines(data / "multi_turn_func_doc" / f"{_MODULES[name]}.json")
    root = str(data.resolve().parent.parent)
    sys.path.append(root)
    try:
        module = importlib.import_module(f"{_PACKAGE}.{_MODULES[name]}")
    except ImportError as error:
        needs = f"the whole bfcl-eval package unpacked in {root}, and mpmath"
        raise NotBfcl(f"the multi-turn cases need {needs}: {error}") from None
    finally:
        sys.path.remove(root)
    return _Api(getattr(module, name), {function["name"]: as_tool(function) for function in functions})
