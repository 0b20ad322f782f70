"""Every task accepts a right reply and rejects its near misses. All the replies here are scripted."""

import json

import pytest

from toolemu.lab.client import Reply, ToolCall
from toolemu.lab.eval.tasks import TASKS

MONTHS = "January February March April May June July August September October November December"
CHECKLIST = [f"- [ ] {month}\n" for month in MONTHS.split()]
CONFIG = {"name": "demo", "port": 8080, "debug": False, "hosts": ["alpha", "beta"]}
GREET = 'def greet(name):\n    return f"Hello, {name}!"\n'
POEM = "The build is green,\nthe logs are clean,\nthe tests all pass unseen.\n"
TODOS = [{"tags": ["bug", "urgent"], "title": "Fix login"}, {"title": "update docs", "tags": ["docs"]}]
SEARCH = {"query": "404", "max_results": 5, "case_sensitive": True}


def call(name, **arguments):
    return Reply(calls=(ToolCall(name, json.dumps(arguments)),))


def weather(*cities):
    return Reply(calls=tuple(ToolCall("get_weather", json.dumps({"city": city})) for city in cities))


def write(path, content):
    return call("write_file", path=path, content=content)


def shell(command):
    return call("run_shell", command=command)


RIGHT_THEN_WRONG = {
    "weather": [weather("Paris, France"), weather("Lyon"), weather("Paris", "Paris"), Reply("Sunny.")],
    "weather_russian": [weather("Москва"), weather("ÐœÐ¾ÑÐºÐ²Ð°")],
    "weather_unit": [call("get_weather", city="Chicago", unit="fahrenheit"), weather("Chicago")],
    "two_calls": [weather("Lima", "Oslo"), weather("Oslo"), weather("Oslo", "Oslo")],
    "round_trip": [weather("Lisbon"), Reply("It is 23 degrees.")],
    "no_call_greeting": [Reply("Fine!"), shell("date"), Reply(""), Reply('<function_call>{"name": "hi"')],
    "no_call_knowledge": [Reply("William Shakespeare."), Reply("No tool can tell."), weather("Elsinore")],
    "choice_required": [weather("Madrid"), Reply("Welcome!")],
    "choice_named": [shell("cat notes.txt"), call("read_file", path="notes.txt"), shell("ls")],
    "choice_none": [Reply("I cannot check."), weather("Rome"), Reply('{"name": "x", "arguments": {}}')],
    "write_code": [
        write("./greet.py", GREET),
        write("other.py", GREET),
        write("greet.py", GREET.replace("\n", "\\n")),
        write("greet.py", "def greet(name): ..."),
    ],
    "write_json": [
        write("config.json", json.dumps(CONFIG, indent=4)),
        write("config.json", json.dumps(CONFIG)),
        write("config.json", CONFIG),
        write("config.json", json.dumps(CONFIG | {"port": "8080"}, indent=2)),
    ],
    "write_unicode": [write("hello.txt", "Grüße, мир, 世界 🌍\n"), write("hello.txt", "Grüße, мир, 世界")],
    "write_checklist": [write("months.md", "".join(CHECKLIST)), write("months.md", "".join(CHECKLIST[:11]))],
    "write_streamed": [write("poem.txt", POEM), write("poem.txt", POEM.replace("\n", " "))],
    "shell_quotes": [
        shell(r'''git commit -m "Don't retry on \"not found\""'''),
        shell('''git commit -m "Don't retry on "not found""'''),
        shell("""git commit -m 'Don't retry on "not found"'"""),
    ],
    "shell_backslashes": [
        shell(r"grep -E '\bv[0-9]+\.[0-9]+' 'release notes.txt'"),
        shell("grep -E '\bv[0-9]+\\.[0-9]+' 'release notes.txt'"),
        shell(r"grep -E '\bv[0-9]+\.[0-9]+' release notes.txt"),
    ],
    "nested_arrays": [
        call("add_todos", items=TODOS),
        call("add_todos", items=json.dumps(TODOS)),
        call("add_todos", items=TODOS[:1]),
    ],
    "typed_arguments": [
        call("search_code", **SEARCH),
        call("search_code", **SEARCH | {"query": 404}),
        call("search_code", **SEARCH | {"max_results": "5"}),
        call("search_code", **SEARCH | {"case_sensitive": 1}),
    ],
    "read_then_write": [call("read_file", path="VERSION"), write("VERSION.bak", "1.0")],
}
FOLLOW_UPS = {
    "round_trip": [Reply("It is 23°C."), Reply("It is 230°C."), weather("Lisbon")],
    "read_then_write": [write("VERSION.bak", "4.17.2\n"), write("VERSION.bak", "1.0"), Reply("Done.")],
}


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_task_tells_right_from_wrong(task):
    steps = [(task.check, RIGHT_THEN_WRONG[task.name])]
    if task.follow_up:
        steps.append((task.follow_up.check, FOLLOW_UPS[task.name]))
    for check, (right, *wrong) in steps:
        assert check(right) is None
        assert [reply for reply in wrong if check(reply) is None] == []


@pytest.mark.parametrize("arguments", ['{"city": "Paris"', '["Paris"]', ""])
def test_arguments_must_be_an_object(arguments):
    assert TASKS[0].check(Reply(calls=(ToolCall("get_weather", arguments),))) == "wrong arguments"
