"""Twenty tasks of the kinds that a coding agent sets. Nothing that a model writes is ever run."""

import ast
import json
import re
import shlex
from collections.abc import Callable, Sequence

from toolemu.core.jsonio import Json
from toolemu.lab.eval.checks import Accepts, Check, FollowUp, Task, calls, function_tool, prose


def _object(required: Json, **optional: Json) -> Json:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _string(description: str) -> Json:
    return {"type": "string", "description": description}


_PATH = _string("Path from the project's root")
_WEATHER = function_tool(
    "get_weather",
    "Get the current weather in a city.",
    _object({"city": _string("The city's name")}, unit={"type": "string", "enum": ["celsius", "fahrenheit"]}),
)
_READ = function_tool("read_file", "Read a text file.", _object({"path": _PATH}))
_WRITE = function_tool(
    "write_file",
    "Create or overwrite a text file.",
    _object({"path": _PATH, "content": _string("The whole text of the file")}),
)
_SHELL = function_tool(
    "run_shell", "Run a command in bash.", _object({"command": _string("The command line")})
)
_TODO = _object({"title": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}})
_TODOS = function_tool(
    "add_todos", "Add items to the to-do list.", _object({"items": {"type": "array", "items": _TODO}})
)
_SEARCH = function_tool(
    "search_code",
    "Search the project's files for a text.",
    _object(
        {"query": _string("The text to find")},
        max_results={"type": "integer", "minimum": 1},
        case_sensitive={"type": "boolean"},
    ),
)
_CODING = (_READ, _WRITE, _SHELL)

_GREETING = "Grüße, мир, 世界 🌍"
_CONFIG = {"name": "demo", "port": 8080, "debug": False, "hosts": ["alpha", "beta"]}
_MONTHS = "January February March April May June July August September October November December"
_POEM = "The build is green,\nthe logs are clean,\nthe tests all pass unseen."


def _weather_in(city: str, **others: str) -> tuple[str, Accepts]:
    def accepts(arguments: Json) -> bool:
        named = re.search(city, str(arguments.get("city")), re.IGNORECASE)
        return bool(named) and others.items() <= arguments.items()

    return "get_weather", accepts


def _has_path(arguments: Json, path: str) -> bool:
    return arguments.get("path") in (path, f"./{path}")


def _reads(path: str) -> Check:
    return calls(("read_file", lambda arguments: _has_path(arguments, path)))


def _holds(test: Callable[[str], bool], value: object) -> bool:
    try:
        return isinstance(value, str) and test(value)
    except ValueError, SyntaxError:
        return False


def _writes(path: str, test: Callable[[str], bool]) -> Check:
    return calls(("write_file", lambda given: _has_path(given, path) and _holds(test, given.get("content"))))


def _runs(program: str, *words: str) -> Check:
    """The program, with each of the words as one argument once the shell has removed the quotes."""

    def test(command: str) -> bool:
        given = shlex.split(command)
        return given[:1] == [program] and all(word in given for word in words)

    return calls(("run_shell", lambda arguments: _holds(test, arguments.get("command"))))


def _defines_greet(source: str) -> bool:
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return any(function.name == "greet" and "Hello, " in ast.unparse(function) for function in functions)


def _is_indented_config(text: str) -> bool:
    return json.loads(text) == _CONFIG and "\n" in text.strip()


def _is_checklist(text: str) -> bool:
    return [line.strip() for line in text.strip().splitlines()] == [f"- [ ] {m}" for m in _MONTHS.split()]


def _is_typed_search(arguments: Json) -> bool:
    expected = {"query": "404", "max_results": 5, "case_sensitive": True}
    return arguments == expected and arguments["case_sensitive"] is True


def _lists_both_todos(arguments: Json) -> bool:
    items = [{"title": "fix login", "tags": ["bug", "urgent"]}, {"title": "update docs", "tags": ["docs"]}]
    return json.dumps(arguments.get("items"), sort_keys=True).lower() == json.dumps(items, sort_keys=True)


def _task(
    name: str, tools: Sequence[Json], ask: str, check: Check, then: FollowUp | None = None, **fields: object
) -> Task:
    request = {"messages": [{"role": "user", "content": ask}], "tools": list(tools), **fields}
    return Task(name, name, request, check, then)


TASKS = (
    _task("weather", [_WEATHER], "What is the weather in Paris right now?", calls(_weather_in("Paris"))),
    _task("weather_russian", [_WEATHER], "Какая сейчас погода в Москве?", calls(_weather_in("Москв|Moscow"))),
    _task(
        "weather_unit",
        [_WEATHER],
        "How warm is it in Chicago, in Fahrenheit?",
        calls(_weather_in("Chicago", unit="fahrenheit")),
    ),
    _task(
        "two_calls",
        [_WEATHER],
        "Get the weather in Oslo and in Lima, both at once.",
        calls(_weather_in("Oslo"), _weather_in("Lima")),
    ),
    _task(
        "round_trip",
        [_WEATHER],
        "What is the temperature in Lisbon right now?",
        calls(_weather_in("Lisbo")),
        then=FollowUp('{"temperature": 23, "unit": "celsius", "sky": "clear"}', prose(r"\b23\b")),
    ),
    _task("no_call_greeting", _CODING, "Good morning! How are you?", prose()),
    _task("no_call_knowledge", [_WEATHER], "Who wrote the play Hamlet?", prose("Shakespeare")),
    _task(
        "choice_required",
        [_WEATHER],
        "I have just landed in Madrid.",
        calls(_weather_in("Madrid")),
        tool_choice="required",
    ),
    _task(
        "choice_named",
        _CODING,
        "Show me what is in notes.txt.",
        calls(("run_shell", lambda given: "notes.txt" in str(given.get("command")))),
        tool_choice={"type": "function", "function": {"name": "run_shell"}},
    ),
    _task("choice_none", [_WEATHER], "What is the weather in Rome right now?", prose(), tool_choice="none"),
    _task(
        "write_code",
        _CODING,
        'Write the file greet.py, with a Python function greet(name) that returns f"Hello, {name}!".',
        _writes("greet.py", _defines_greet),
    ),
    _task(
        "write_json",
        _CODING,
        f"Write this JSON to config.json, keeping its line breaks:\n{json.dumps(_CONFIG, indent=2)}",
        _writes("config.json", _is_indented_config),
    ),
    _task(
        "write_unicode",
        _CODING,
        f"Write exactly this line to hello.txt: {_GREETING}",
        _writes("hello.txt", lambda text: text.strip() == _GREETING),
    ),
    _task(
        "write_checklist",
        _CODING,
        "Write the file months.md with exactly 12 lines, one for each month of the year, in order. "
        'The first line is "- [ ] January", and the others have the same form.',
        _writes("months.md", _is_checklist),
    ),
    _task(
        "write_streamed",
        _CODING,
        f"Write these three lines to poem.txt:\n{_POEM}",
        _writes("poem.txt", lambda text: text.strip() == _POEM),
        stream=True,
    ),
    _task(
        "shell_quotes",
        _CODING,
        'Run git commit with this message: Don\'t retry on "not found"',
        _runs("git", "commit", 'Don\'t retry on "not found"'),
    ),
    _task(
        "shell_backslashes",
        _CODING,
        r"Run this command exactly as it is: grep -E '\bv[0-9]+\.[0-9]+' 'release notes.txt'",
        _runs("grep", "-E", r"\bv[0-9]+\.[0-9]+", "release notes.txt"),
    ),
    _task(
        "nested_arrays",
        [_TODOS],
        'In one call, add two to-dos: "fix login", tagged bug and urgent, and "update docs", tagged docs.',
        calls(("add_todos", _lists_both_todos)),
    ),
    _task(
        "typed_arguments",
        [*_CODING, _SEARCH],
        "Search the code for the text 404, case-sensitively, with at most 5 results.",
        calls(("search_code", _is_typed_search)),
    ),
    _task(
        "read_then_write",
        _CODING,
        "Read the file VERSION. When you have seen it, write the same text to the file VERSION.bak.",
        _reads("VERSION"),
        then=FollowUp("4.17.2", _writes("VERSION.bak", lambda text: text.strip() == "4.17.2")),
    ),
)
