"""Tasks with a large set of BFCL's tools, as an agent with a few MCP servers has."""

from collections.abc import Sequence
from dataclasses import replace

from toolemu.core.jsonio import Json
from toolemu.lab.eval.bfcl_files import NotBfcl
from toolemu.lab.eval.checks import Task
from toolemu.lab.eval.dialogue import Playable
from toolemu.lab.eval.multi_step import MultiStepTask
from toolemu.lab.eval.workspace import TOOLS


def pooled(chosen: Sequence[Playable], category: Sequence[Playable], size: int) -> list[Playable]:
    """Each chosen case with the same `size` tools: those of the chosen cases, and then of the others.

    They are in the order of their names, so a case's own tool may stand anywhere.
    """
    cases = [case for case in chosen if isinstance(case, Task) and case.calls_to_await]
    if len(cases) < len(chosen):
        raise NotBfcl("--pool is for the single-turn categories that want calls")
    shared = _filled({}, [*chosen, *category], size)
    return [_with_tools(case, shared | _tools_of(case)) for case in cases]


def among_others(tasks: Sequence[MultiStepTask], category: Sequence[Playable], size: int) -> list[Playable]:
    """Each task with `size` tools: the workspace's, and then those of BFCL's cases."""
    own = {tool["function"]["name"]: tool for tool in TOOLS}
    others = tuple(tool for name, tool in _filled(own, category, size).items() if name not in own)
    return [replace(task, other_tools=others) for task in tasks]


def _filled(first: dict[str, Json], cases: Sequence[Playable], size: int) -> dict[str, Json]:
    tools = dict(first)
    for case in cases:
        for name, tool in _tools_of(case).items():
            if len(tools) < size:
                tools.setdefault(name, tool)
    return tools


def _tools_of(case: Playable) -> dict[str, Json]:
    tools = case.request.get("tools", []) if isinstance(case, Task) else []
    return {tool["function"]["name"]: tool for tool in tools}


def _with_tools(case: Task, tools: dict[str, Json]) -> Task:
    return replace(case, request=case.request | {"tools": [tools[name] for name in sorted(tools)]})
