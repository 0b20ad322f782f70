"""A Responses request's tools: those at its top, and those that its history loads, adds and removes."""

from typing import Any

from toolemu.apis.fields import ToolCollector, expect, objects, optional, qualified
from toolemu.core.jsonio import Json
from toolemu.core.request import Choice, Tool
from toolemu.prompt.declarations import within_namespace

TOOL_SEARCH = "tool_search"  # the type of a search that the client runs, and its name for the model


def read_tools(tools: Any, param: str, collector: ToolCollector, namespace: str = "") -> None:
    for tool, tool_param in objects(tools, param):
        _read_tool(tool, tool_param, collector, namespace)


def _read_tool(tool: Json, param: str, collector: ToolCollector, namespace: str = "") -> None:
    match expect(tool.get("type"), str, f"{param}.type"):
        case "function":
            collector.add_function(tool, param, namespace=namespace)
        case "custom":
            collector.add_custom(tool, param, namespace)
        case "tool_search" if tool.get("execution") == "client":
            collector.add_function({**tool, "name": TOOL_SEARCH}, param, kind="tool_search")
        case "namespace":
            name = expect(tool.get("name"), str, f"{param}.name")
            members = [member for member, _ in objects(tool.get("tools"), f"{param}.tools")]
            if members and tool.get("description"):  # said once, on the first member
                about = within_namespace(name, tool["description"], members[0].get("description") or "")
                members[0] = {**members[0], "description": about}
            read_tools(members, f"{param}.tools", collector, name)
        case hosted:
            collector.hosted.append(hosted)


def load_found(tools: Any, param: str, collector: ToolCollector) -> list[Tool]:
    """Declare what a search found. The search's result introduces it, so the system prompt stays the same."""
    found = ToolCollector()
    read_tools(tools, param, found)
    collector.deferred.update(name for name in found.tools if name not in collector.tools)
    collector.update(found)
    return list(found.tools.values())


def apply_update(update: Json, param: str, collector: ToolCollector) -> None:
    """The `tools` of a `configuration_update`."""
    if update.get("replace") is not None:
        for name in list(collector.tools):
            collector.withdraw(name)
    for reference, reference_param in objects(update.get("remove"), f"{param}.remove"):
        for name in _named_by(reference, reference_param, collector):
            collector.withdraw(name)
    for field in ("replace", "add"):
        for entry, entry_param in objects(update.get(field), f"{param}.{field}"):
            _add_entry(entry, entry_param, collector)


def _add_entry(entry: Json, param: str, collector: ToolCollector) -> None:
    if "reference" in entry:
        param += ".reference"
        for name in _named_by(expect(entry["reference"], dict, param), param, collector):
            collector.restore(name)
        return
    added = ToolCollector()
    _read_tool(expect(entry.get("definition", entry), dict, param), param, added)
    collector.update(added)


def read_choice(choice: Any, collector: ToolCollector) -> Choice:
    if not isinstance(choice, dict):
        return collector.choice("auto" if choice is None else choice)
    if choice.get("type") != "allowed_tools":
        names = _chosen(choice, "tool_choice", collector)
        return collector.choice("required", names) if names else Choice()
    entries = objects(choice.get("tools"), "tool_choice.tools")
    names = [name for entry, param in entries for name in _chosen(entry, param, collector)]
    return collector.choice(choice.get("mode", "auto") if names else "none", names)


def _chosen(entry: Json, param: str, collector: ToolCollector) -> list[str]:
    """To name an undeclared function is an error. A namespace or a search stands for what there is of it."""
    names = _named_by(entry, param, collector)
    is_by_name = entry.get("type") in ("function", "custom")
    return names if is_by_name else [name for name in names if name in collector.tools]


def _named_by(reference: Json, param: str, collector: ToolCollector) -> list[str]:
    match reference.get("type"):
        case "function" | "custom":
            return [name_of(reference, param)]
        case "namespace":
            return collector.names_in(expect(reference.get("name"), str, f"{param}.name"))
        case "tool_search":
            return [TOOL_SEARCH]
    return []  # a hosted tool, which is left out


def name_of(item: Json, param: str) -> str:
    namespace = optional(item.get("namespace"), str, f"{param}.namespace")
    return qualified(namespace, expect(item.get("name"), str, f"{param}.name"))
