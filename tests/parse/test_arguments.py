"""Faults in the arguments: those with one reading are mended, and the rest are refused."""

import json

import pytest

from tests.parse.support import calls, exact, read
from toolemu.parse import Choice, Malformed, Text, Tool


def block(arguments, name="run_shell"):
    return f'<function_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</function_call>'


def qwen(parameters):
    return f"<tool_call>\n<function=run_shell>\n{parameters}</function>\n</tool_call>"


def glm(parameters):
    return f"<tool_call>run_shell<arg_key>command</arg_key>{parameters}</tool_call>"


def assert_refused(reply, reason=""):
    (failure,) = read(reply)
    assert isinstance(failure, Malformed)
    assert failure.raw == reply
    assert reason in failure.reason


@pytest.mark.parametrize(
    "command",
    [
        'echo "a" "b"',
        'echo ""',
        'echo "$HOME" | grep "x y"',
        'git commit -m "fix: a, b"',
        'python -c "print("a", "b")"',
        """curl -d '{"a": "b", "c": 1}' url""",
        '<a href="x.html" class="b">y</a>',
        'if x == "a": pass',
        'if (a == "x") {',
        'x = ["a", "b"]',
        '他说"你好"。',
        'a 5" nail',
        'END = "</function_call>" ok',
        'use "<function=list_jobs>{}</function>" here',
        r"C:\Program Files\Git\git.exe",
        r"grep \w\d+",
        "curl https://x.example/a // b",
        r"find . -exec rm {} \;",
        r"\u12",
    ],
)
def test_a_string_that_the_model_did_not_escape(command):
    events = read(block(f'{{"command": "{command}", "timeout": 5}}'))
    assert calls(events) == [("run_shell", {"command": command, "timeout": 5})]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ('{"command": "a" "timeout": 5}', "missing comma"),
        ('{"command": "ls " "timeout": "5"}', "missing comma"),
        ('{"command": "ls, "timeout": 5}', "unescaped quote"),
        ('{"command": "echo "hi", "timeout": 5}', "unescaped quote"),
        ('{"command": "echo "a", "b": "c" done"}', "unescaped quote"),
        ('{"command": "x = ", timeout "5"}', "unescaped quote"),
        ('{"command": "a " + x + " b"}', "unescaped quote"),
        ('{"command": "f(" + x + ")"}', "unescaped quote"),
        ('{"command": "a ", "b"}', "unescaped quote"),
        ('{"command": """"a = """}', "unescaped quote"),
        ('{"command": "a="(b", "timeout": "c)""x"}', ""),
        ('{"command": "echo "}}" done"}', "expected nothing more"),
        ('{"command": "f({"a": 1, "timeout": 2})"}', 'where "timeout" belongs'),
        ('{"command": "ls}', "not closed"),
        (r'{"command": "C:\Work\", "timeout": 4}', "unescaped quote"),
        (r'{"command": "C:\Work\a.txt\n"}', "partly escaped"),
        (r'{"command": "cd D:\Work\nnpm test"}', "partly escaped"),
        (r'{"command": "a\nP = C:\Work\notes"}', "partly escaped"),
        (r'{"command": "python src\lib\train.py"}', "partly escaped"),
        (r'{"command": "sed s/\./\//"}', "partly escaped"),
        (r'{"command": "grep \d", "cwd": "\bin"}', "partly escaped"),
        (r'{"command": "printf("a\n");"}', "partly escaped"),
        ('{"command": "a\nb\\n"}', "partly escaped"),
        ('{"command": "ls", // ... and the rest\n}', ""),
        (r'{"command": "echo \'a\'"}', "two readings"),
        (r"{'command': '\033[0m'}", "two readings"),
        ('{"command": "ls", "timeout": 2*3}', 'expected a value at "2*3'),
        ('{"command": "ls", "timeout": 010}', "expected a value"),
        ('{"command": "ls", "timeout": NaN}', "finite"),
        ('{"command": "ls", "timeout": 1e400}', "finite"),
        ('{"command": "ls", "timeout": (5)}', "expected ','"),
        ('{"command": "ls", "command": "rm"}', '"command" is given twice'),
        ('{"command": "ls", "timeout": 1, "timeout": true}', "twice"),
        ('{"timeout": 1, ...}', "expected a key"),
        ('{"command": "ls"}}, "timeout": 5', "expected nothing more"),
        ('{"command": "ls"}, "why": "x"', '"why" is outside "arguments"'),
        ('{"command": "ls"}, "command": "rm"', "twice"),
        ('{"command": "ls"}, "tool": "list_jobs"', "two tools"),
        (r'"{\"command\": \"ls\""', "ends before"),
        ('"ls"', "must be a JSON object"),
        ('{"command": ' + "[" * 100 + "]" * 100 + "}", "64 levels"),
        ('{"command": ' + "[" * 5000, "64 levels"),
    ],
    ids=lambda value: value[:50],
)
def test_json_with_no_reading_or_two_is_refused(arguments, reason):
    assert_refused(block(arguments), reason)


def test_a_missing_brace_is_not_put_where_it_swallows_an_argument():
    assert_refused(block('{"postcode": "x", "size": {"w": 1, "note": "n"}', "ship_parcel"), '"note"')


@pytest.mark.parametrize(
    "reply",
    [
        '<tool_call>{"name": "run_shell", "arguments": {"command": "ls"}',
        '<tool_call>{"name": "run_shell", "arguments": {"command": "ls",</tool_call>',
        '<tool_call>{"name": "run_shell", "arguments": {</tool_call>',
        '<tool_call>{"name": "run_shell", "arguments": {"command": "ls"}}\n, "timeout": 5}</tool_call>',
        '<tool_call>{"name": "run_shell", "argument": {"command": "ls"}}</tool_call>',
        '<tool_call>{"name": "run_shell"}\n{"command": "ls"}</tool_call>',
        '<function=run_shell>{"command": "ls"}\n{"command": "rm"}</function>',
        '<invoke name="run_shell"><command>ls</command></invoke>',
        "<function_call>\nI will list them.\n</function_call>",
        "<function_call>\n",
        'functools[{"name": "run_shell", "arguments": {"command": "ls"}}, "timeout": 5}]',
        "[TOOL_CALLS]run_shell[ARGS]",
        "<|channel|>commentary to=functions.run_shell<|message|>ls<|call|>",
        '[run_shell("ls")]',
        '[run_shell(command="a" "b")]',
        '[run_shell(command=f"a{b}")]',
        '<|python_start|>[run_shell(command="ls") for x in y]<|python_end|>',
        "<|tool_call>call:run_shell{command:ls -la}<tool_call|>",
        '<|tool_call>call:run_shell{command:<|"|>ls,timeout:5}<tool_call|>',
        qwen("<parameter=command>\nls\n</parameter>\n<parameter timeout>\n5\n</parameter>\n"),
        qwen("<parameter=command>\nls\n</parameter>\n5\n</parameter>\n"),
        qwen("<parameter=command>\nls\n</parameter>\njunk\n<parameter=timeout>\n5\n</parameter>\n"),
        qwen("<parameter=command>\nls\n</parameter>\n</parameter>\n"),
        qwen("<parameter=command>\nls\n</div>\n"),
        qwen("<parameter=command>\nls\n<parameter>\n"),
        qwen("<parameter=command>\nls\n<parameter=other>\n5\n</parameter>\n"),
        qwen("<parameter=command>use <parameter=x> so</parameter><parameter=timeout>5</parameter>"),
        qwen("<parameter=command>ls</parameter><parameter=command>rm</parameter>"),
        qwen("<parameter=command>\n  ls\n  </parameter>\n"),
        qwen("<parameter=command> ls </parameter>\n"),
        qwen("<parameter=command><![CDATA[ls]]></parameter>\n"),
        qwen("<parameter=command>ls</command><timeout>5</timeout></parameter>\n"),
        qwen('<parameter=command>ls -la"}'),
        '<invoke name="run_shell"><parameter name="command">\nls\n</parameter></invoke>',
        '<invoke name="run_shell" timeout="5"><parameter name="command">ls</parameter></invoke>',
        '<invoke name="run_shell"><parameter name="command" value="ls"></parameter></invoke>',
        '<tool_call timeout="5">{"name": "run_shell", "arguments": {"command": "ls"}}</tool_call>',
        glm("\nls</arg_value>"),
        glm(""),
        glm("<arg_vale>ls</arg_value>"),
        glm("<arg_value><arg_value>ls</arg_value>"),
    ],
)
def test_other_doubtful_blocks_are_refused(reply):
    assert_refused(reply)


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        (qwen("<parameter=command>\nls\n</command>\n"), "ls"),
        (qwen("<parameter=command>\nls\n</parameter\n"), "ls"),
        (qwen("<parameter=command>\n<b>ls</b>\n"), "<b>ls</b>"),
        (qwen("<parameter=command>\nls</parameter>"), "ls"),
        (qwen("<parameter=command> \nls \n</parameter>"), "ls "),
        (qwen("<parameter=command>ls\n</parameter>"), "ls\n"),
        (qwen("<parameter=command>\r\na\r\nb\r\n</parameter>\r\n"), "a\r\nb"),
        (qwen("<parameter=command>\nls\r\n</parameter>"), "ls\r"),
        (qwen('<parameter=command>\necho "<parameter=timeout>"\n</parameter>'), 'echo "<parameter=timeout>"'),
        (
            qwen('<parameter=command>\nx = "</parameter></function>"\n</parameter>'),
            'x = "</parameter></function>"',
        ),
        (qwen("<parameter=command>\n<function>\n</function>\n</parameter>"), "<function>\n</function>"),
        ("<seed:tool_call><function=run_shell><parameter=command>\nls</parameter></function>", "\nls"),
        ('<invoke name="run_shell"><parameter name="command">  ls\n</parameter></invoke>', "  ls\n"),
        (qwen("<parameter=command>\n  ls\n</parameter>"), "  ls"),
        (
            qwen("<parameter=command>\n<a><timeout>5</timeout></a>\n</parameter>"),
            "<a><timeout>5</timeout></a>",
        ),
        (
            '<function name="run_shell"><param name="command"><![CDATA[</param></function>]]>'
            "</param></function>",
            "</param></function>",
        ),
        ('<invoke name="run_shell"><parameter name="command">ls</｜DSML｜parameter></｜DSML｜invoke>', "ls"),
        (glm("<arg_value>ls"), "ls"),
        ("<tool_call><function=run_shell><parameter=command>ls</parameter></funktion></tool_call>", "ls"),
        (r'[TOOL_CALLS]run_shell[ARGS]"{\"command\": \"ls\"}"', "ls"),
        ('<function_call name="run_shell">{"command": "ls"}</function_call>', "ls"),
        ('<tool_call>run_shell\n{"command": "ls"}</tool_call>', "ls"),
        ('<|python_start|>[run_shell(command="""a\n"b" c""")]<|python_end|>', 'a\n"b" c'),
        (r"[run_shell(command=r'\n\d')]", r"\n\d"),
        (r"[run_shell(command='\x1b\U0001f30a')]", "\x1b🌊"),
        (block('{command: "ls"}'), "ls"),
        (block('"{"command": "ls"}"'), "ls"),
        (block('{"name": "run_shell", "arguments": {"command": "ls"}}', "function_call"), "ls"),
        ('{"tool_calls": [{"function": {"name": "run_shell", "arguments": {"command": "ls"}}}]}', "ls"),
    ],
)
def test_other_readable_blocks(reply, command):
    assert calls(read(reply)) == [("run_shell", {"command": command})]


def test_valid_arguments_keep_their_text_and_mended_ones_their_digits():
    text = '{ "n":1.10,"big":123456789012345678901234567890,\n"s":"\\u00e9\\ud83c" }'
    assert read(block(text))[0].arguments == text
    assert read(block('{"n":1.10, "e":1E+2,}'))[0].arguments == '{"n": 1.10, "e": 1E+2}'


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "integer"}, "1e2", 100),
        ({"type": "integer"}, '"7.0"', 7),
        ({"type": "integer"}, "7.5", 7.5),
        ({"type": "integer"}, '"007"', "007"),
        ({"type": "integer"}, '"1e-99999999999999999999"', "1e-99999999999999999999"),
        ({"type": "number"}, '"NaN"', "NaN"),
        ({"type": "boolean"}, "1", 1),
        ({"type": "string"}, "1.10", "1.10"),
        ({"type": ["string", "null"]}, "null", None),
        ({"type": "float"}, '"2.5"', 2.5),
        ({"type": "array"}, '"a.py"', ["a.py"]),
        ({"type": "array", "items": {"type": "integer"}}, '"7"', [7]),
        ({"type": "array", "items": {"properties": {"a": {}}}}, '{"a": 1}', [{"a": 1}]),
        ({"type": "array", "items": {"properties": {"a": {}}}}, '{"item": 1}', {"item": 1}),
        ({"type": "array"}, '"a,b"', "a,b"),
        ({"type": "array"}, '"ls -la"', "ls -la"),
        ({"type": "array"}, '"[1, 2"', "[1, 2"),
        ({"type": ["string", "null"]}, '"null"', "null"),
        ({"enum": [1, 2]}, '"2"', 2),
        ({"anyOf": [{"type": "integer"}, {}]}, '"2"', "2"),
        ({"allOf": [{"$ref": "#/properties/x"}, {"type": "integer"}]}, '"2"', 2),
        ({"additionalProperties": {"type": "integer"}}, '{"a": "2"}', {"a": 2}),
        ({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, '[1, "2"]', ["1", 2]),
        (
            {"type": 5, "anyOf": "x", "$ref": "#/a/b", "properties": [], "required": True},
            '{"a": 1}',
            {"a": 1},
        ),
    ],
)
def test_types_follow_the_schema_when_nothing_is_lost(schema, written, value):
    events = read(block(f'{{"x": {written}}}', "act"), [Tool("act", schema={"properties": {"x": schema}})])
    assert exact(calls(events)) == exact([("act", {"x": value})])


@pytest.mark.parametrize(
    ("types", "text", "value"),
    [
        (["string", "integer"], "42", 42),
        (["string", "number"], "1.10", "1.10"),
        (["string", "null"], "None", None),
        (["string", "null"], '"a"', '"a"'),
        (["string", "array"], "[1,]", "[1,]"),
        ([], "42", "42"),
    ],
)
def test_raw_text_that_may_be_a_string_changes_type_only_if_exact(types, text, value):
    tools = [Tool("act", schema={"properties": {"x": {"type": types}}})]
    assert calls(read(f"<function=act><parameter=x>{text}</parameter></function>", tools)) == [
        ("act", {"x": value})
    ]


@pytest.mark.parametrize(
    ("members", "name", "arguments"),
    [
        ({"method": "m", "arguments": {"d": 1}}, "call_rpc", {"method": "m", "arguments": {"d": 1}}),
        ({"arguments": {"d": 1}}, "call_rpc", {"arguments": {"d": 1}}),
        ({"input": {"input": "a", "output": "b"}}, "convert_media", {"input": "a", "output": "b"}),
        ({"arguments": {"command": "ls"}, "timeout": 5}, "run_shell", {"command": "ls", "timeout": 5}),
        ({"command": "ls", "id": "call_1", "type": "function"}, "run_shell", {"command": "ls"}),
    ],
)
def test_the_schema_tells_the_envelope_from_the_arguments(members, name, arguments):
    assert calls(read(f"<tool_call>{json.dumps({'name': name, **members})}</tool_call>")) == [
        (name, arguments)
    ]


def test_under_a_named_choice_only_what_looks_like_its_arguments_is_a_call():
    choice = Choice("required", ("make_label",))
    assert calls(read('{"name": "run_shell"}', choice=choice)) == [("make_label", {"name": "run_shell"})]
    assert read('{"error": "I cannot"}', choice=choice) == [Text('{"error": "I cannot"}')]
    assert calls(read('{"name": "list_jobs", "arguments": {}}', choice=choice)) == [("list_jobs", {})]


@pytest.mark.parametrize(("required", "arguments"), [([], {}), (["x"], {"x": None})])
def test_null_leaves_out_only_an_optional_argument(required, arguments):
    tools = [Tool("act", schema={"properties": {"x": {"type": "string"}}, "required": required})]
    assert calls(read(block('{"x": null}', "act"), tools)) == [("act", arguments)]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        *(
            (written, "run")
            for written in ("run/", "run()", "run.call", "default_api:run", "run.run", "tools.Run")
        ),
        *((written, "mcp__fs__read") for written in ("read", "fs.read", "functions.fs__read")),
        ("list", "list"),  # two tools end so
        ("github.run", "github.run"),
    ],
)
def test_a_decorated_name_is_the_one_tool_that_it_fits(written, name):
    tools = [Tool(name) for name in ("run", "mcp__fs__read", "fs.list", "db.list")]
    assert calls(read(block("{}", written), tools)) == [(name, {})]


def test_a_fence_is_a_call_only_when_a_call_is_demanded():
    reply = '```json\n{"name": "list_jobs", "arguments": {}}\n```'
    assert calls(read(reply, choice=Choice("required"))) == [("list_jobs", {})]
    assert calls(read(reply)) == []
