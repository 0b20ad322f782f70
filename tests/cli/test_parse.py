import json

import pytest
from click.testing import CliRunner

from toolemu.cli.parse import command

SCHEMA = {"type": "object", "properties": {"days": {"type": "integer"}}}
CHAT = {"type": "function", "function": {"name": "tides", "parameters": SCHEMA}}
NAMESPACE = {"type": "namespace", "name": "sea", "tools": [{"type": "function", **CHAT["function"]}]}
REPLY = '<think>Hm.</think>Looking.\n<tool_call>{"name": "Tides", "arguments": {"days": "2",}}</tool_call>'


@pytest.fixture
def run(tmp_path):
    def run(reply, *options, tools=(CHAT,)):
        path = tmp_path / "tools.json"
        path.write_bytes(tools if isinstance(tools, bytes) else json.dumps(tools).encode())
        return CliRunner().invoke(command, ["--tools", str(path), *options], input=reply, color=True)

    return run


def events(result):
    return json.loads(result.output)


def test_it_shows_each_event_with_its_dialect_repairs_or_reason(run):
    output = run(REPLY + '<function_call>{"name": }</function_call><tool_response>').output
    for line in (
        "  Hm.",
        "  Looking.",
        "call tides (hermes; repairs: coerced_type, resolved_name, trailing_comma)",
        '  {"days": 2}',
        'malformed (instructed): expected a value at "}"',
        "stop: ",
    ):
        assert line in output


@pytest.mark.parametrize(
    "tools",
    [
        CHAT,
        [{"type": "web_search"}, {"type": "function", "name": "tides", "parameters": SCHEMA}],
        {"model": "m", "tools": [{"name": "tides", "input_schema": SCHEMA}]},
        {"tools": [{"name": "tides", "inputSchema": SCHEMA}]},
        {"functions": [CHAT["function"]]},
        [{"type": "custom", "name": "tides", "input_schema": SCHEMA}],
        {"messages": [], "tools": [CHAT]},
        {"messages": [], "tools": [{"name": "tides", "input_schema": SCHEMA}]},
        {"model": "m", "messages": [{"role": "tool", "content": "As Ollama has it"}], "tools": [CHAT]},
        {"contents": [], "tools": [{"function_declarations": [CHAT["function"]]}]},
        [{"functionDeclarations": [CHAT["function"]]}],
        {"input": [{"type": "additional_tools", "tools": [{"type": "function", **CHAT["function"]}]}]},
        json.dumps([CHAT]).encode("utf-16"),
    ],
)
def test_tools_files_as_people_have_them(run, tools):
    assert events(run(REPLY, "--json", tools=tools))[-1]["arguments"] == '{"days": 2}'


@pytest.mark.parametrize("tools", [{"input": "Hi", "tools": [NAMESPACE]}, [NAMESPACE], NAMESPACE])
def test_a_tool_in_a_namespace_is_read_as_the_proxy_reads_it(run, tools):
    call = events(run(REPLY.replace("Tides", "sea__tides"), "--json", tools=tools))[-1]
    assert (call["name"], call["arguments"]) == ("sea__tides", '{"days": 2}')


def test_a_byte_order_mark_is_not_text_and_crlf_is(run):
    assert events(run(b"\xef\xbb\xbfa\r\nb", "--json")) == [{"type": "text", "text": "a\r\nb"}]


@pytest.mark.parametrize("choice", [{"type": "tool", "name": "tides"}, CHAT])
def test_the_choice_comes_from_the_request_unless_the_option_gives_one(run, choice):
    request = {"tools": [CHAT], "tool_choice": choice}
    assert events(run('{"days": 2}', "--json", tools=request))[0]["type"] == "call"
    assert events(run('{"days": 2}', "--json", "--tool-choice", "auto", tools=request))[0]["type"] == "text"


def test_model_text_cannot_drive_the_terminal(run):
    output = run('\x1b]0;x\x07\x9b\u202e\n<tool_call>{"name": "a\\u001b[2J\\ud800"}</tool_call>').output
    assert r"\x1b]0;x\x07\x9b\u202e" in output
    assert r"call a\x1b[2J\ud800 (hermes; not a declared tool)" in output


@pytest.mark.parametrize(
    ("reply", "options", "tools", "message"),
    [
        ("", [], b"[{", "is not JSON"),
        ("", [], {"model": "m"}, "must hold a list of tools"),
        ("", [], [], "declares no function tools"),
        ("", [], [CHAT, {"description": "x"}], "tools[1].name"),
        ("", [], [{"name": "a", "parameters": "{}"}], "'tools[0].parameters': expected an object"),
        ("", ["--tool-choice", "tide"], [CHAT], "'tide' is not auto, none, required or a declared tool"),
        ("", [], {"messages": [{}], "tools": [CHAT]}, "messages[0].role"),
        (b"caf\xe9", [], [CHAT], "is not UTF-8"),
    ],
)
def test_a_mistake_is_one_line(run, reply, options, tools, message):
    result = run(reply, *options, tools=tools)
    assert result.exit_code == 2
    (line,) = result.output.splitlines()
    assert message in line
