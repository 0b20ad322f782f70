"""How each dialect writes a call. The tests and docs/dialects.md both draw on these."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolemu.parse.dialects import MINIMAX

type Arguments = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    """`head`, the arguments, then `tail`. NAME stands for the tool's name."""

    dialect: str
    head: str
    body: Callable[[Arguments], str]
    tail: str
    cannot_carry: tuple[str, ...] = ()  # text that the format cannot quote
    stands_alone: bool = False  # a call only as the whole reply

    def around(self, name: str, body: str) -> str:
        return self.head.replace("NAME", name) + body + self.tail

    def render(self, name: str, arguments: Arguments) -> str:
        return self.around(name, self.body(arguments))


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def tags(template: str, dump: Callable[[object], str] = as_json) -> Callable[[Arguments], str]:
    def one(key: str, value: object) -> str:
        is_text = isinstance(value, str)
        flags = {"string": as_json(is_text), "type": "string" if is_text else "json"}
        return template.format(key=key, value=value if is_text else dump(value), **flags)

    return lambda arguments: "".join(one(key, value) for key, value in arguments.items())


def keywords(arguments: Arguments) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in arguments.items())


def gemma(value: object, quote: str = '<|"|>') -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(item, quote)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(gemma(item, quote) for item in value) + "]"
    return quote + value + quote if isinstance(value, str) else as_json(value)


def elements(value: object) -> str:
    if not value or not isinstance(value, dict | list):
        return value if isinstance(value, str) else as_json(value)
    pairs = value.items() if isinstance(value, dict) else (("item", item) for item in value)
    return "".join(f"{MINIMAX}<{key}>{elements(item)}{MINIMAX}</{key}>" for key, item in pairs)


def plamo(tokens: str) -> str:
    return "".join(f"<|plamo:{token}:plamo|>" for token in tokens.split())


def enveloped(dialect: str, opener: str, closer: str, key: str = "arguments", **options: Any) -> Sample:
    return Sample(dialect, f'{opener}{{"name": "NAME", "{key}": ', as_json, "}" + closer, **options)


OWN_TAGS = ("param", "function", "invoke", "<arg_key")
DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>", "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
INVOKE = tags('<parameter name="{key}">{value}</parameter>\n')
GLM = tags("<arg_key>{key}</arg_key><arg_value>{value}</arg_value>")
GLM_TAGS = ("arg_key", "arg_value", "</tool_call")

SAMPLES = (
    enveloped("instructed", "<function_call>\n", "\n</function_call>"),
    enveloped("hermes", "<tool_call>\n", "\n</tool_call>"),
    enveloped("plain-tag", "<tools>\n", "\n</tools>"),
    Sample(
        "qwen-xml",
        "<tool_call>\n<function=NAME>\n",
        tags("<parameter={key}>\n{value}\n</parameter>\n"),
        "</function>\n</tool_call>",
        OWN_TAGS,
    ),
    Sample("qwen-xml", "<function=NAME>", as_json, "</function>"),
    Sample(
        "deepseek-v3", DEEPSEEK[0] + "function<｜tool▁sep｜>NAME\n```json\n", as_json, "\n```" + DEEPSEEK[1]
    ),
    Sample("deepseek-v31", DEEPSEEK[0] + "NAME<｜tool▁sep｜>", as_json, DEEPSEEK[1]),
    Sample(
        "dsml",
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="NAME">\n',
        tags('<｜DSML｜parameter name="{key}" string="{string}">{value}</｜DSML｜parameter>\n'),
        "</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
        ("DSML",),
    ),
    Sample("function-xml", '<function name="NAME">\n<arguments>', as_json, "</arguments>\n</function>"),
    Sample(
        "function-xml",
        '<function name="NAME">',
        tags('<param name="{key}">{value}</param>'),
        "</function>",
        OWN_TAGS,
    ),
    Sample(
        "minimax",
        '<minimax:tool_call>\n<invoke name="NAME">\n',
        INVOKE,
        "</invoke>\n</minimax:tool_call>",
        OWN_TAGS,
    ),
    Sample(
        "minimax",
        f'{MINIMAX}<tool_call>\n{MINIMAX}<invoke name="NAME">',
        elements,
        f"{MINIMAX}</invoke>\n{MINIMAX}</tool_call>",
        (MINIMAX,),
    ),
    Sample(
        "seed",
        '<seed:tool_call>\n<function name="NAME">\n',
        tags('<parameter name="{key}" string="{string}">{value}</parameter>\n', repr),
        "</function>\n</seed:tool_call>",
        OWN_TAGS,
    ),
    enveloped("seed", "<|FunctionCallBegin|>[", "]<|FunctionCallEnd|>", "parameters"),
    Sample(
        "invoke", '<function_calls>\n<invoke name="NAME">\n', INVOKE, "</invoke>\n</function_calls>", OWN_TAGS
    ),
    Sample("glm", "<tool_call>NAME", GLM, "</tool_call>", GLM_TAGS),
    Sample(
        "kimi",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>",
        as_json,
        "<|tool_call_end|><|tool_calls_section_end|>",
    ),
    Sample(
        "kimi-k3",
        '<|open|>tools<|sep|><|open|>call tool="NAME" index="1"<|sep|>',
        tags('<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>'),
        "<|close|>call<|sep|><|close|>tools<|sep|>",
        ("<|open|>", "<|close|>"),
    ),
    Sample("mistral", "[TOOL_CALLS]NAME[ARGS]", as_json, ""),
    enveloped("mistral", "[TOOL_CALLS] [", "]"),
    enveloped("llama", "<|python_tag|>", "", "parameters"),
    Sample("pythonic", "<|python_start|>[NAME(", keywords, ")]<|python_end|>"),
    Sample(
        "harmony", "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>", as_json, "<|call|>"
    ),
    Sample("gemma", "<|tool_call>call:NAME", gemma, "<tool_call|>", ('<|"|>',)),
    Sample(
        "gemma",
        "<start_function_call>call:NAME",
        lambda a: gemma(a, "<escape>"),
        "<end_function_call>",
        ("<escape>",),
    ),
    enveloped("granite", "<|tool_call|> [", "]"),
    enveloped("phi", "functools[", "]"),
    Sample(
        "cohere",
        '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "NAME", "parameters": ',
        as_json,
        "}]<|END_ACTION|>",
    ),
    enveloped("longcat", "<longcat_tool_call>\n", "\n</longcat_tool_call>"),
    enveloped("internlm", "<|action_start|><|plugin|>\n", "<|action_end|>", "parameters"),
    Sample(
        "k2-horizon",
        "<ifm|tool_calls><ifm|tool_call>NAME",
        tags(
            "<ifm|arg_key>{key}</ifm|arg_key><ifm|arg_type>{type}</ifm|arg_type><ifm|arg_value>{value}</ifm|arg_value>"
        ),
        "</ifm|tool_call></ifm|tool_calls>",
        GLM_TAGS,
    ),
    Sample(
        "hunyuan",
        "<tool_calls:v4><tool_call:v4>NAME",
        tags("<arg_key:v4>{key}</arg_key:v4><arg_value:v4>{value}</arg_value:v4>"),
        "</tool_call:v4></tool_calls:v4>",
        GLM_TAGS,
    ),
    Sample("iquest", "<iquest_tool_call>NAME\n", GLM, "</iquest_tool_call>", GLM_TAGS),
    enveloped("gigachat", "<|message_sep|>\n\nfunction call<|role_sep|>\n", ""),
    enveloped("gigachat", "<|function_call|>", ""),
    enveloped("inkling", "<|message_model|>NAME<|content_invoke_tool_json|>", "<|end_message|>", "args"),
    enveloped("nemotron", "<TOOLCALL>[", "]</TOOLCALL>"),
    Sample("apertus", '<|tools_prefix|>[{"NAME": ', as_json, "}]<|tools_suffix|>"),
    Sample(
        "solar",
        "<|tool_calls|><|tool_call:begin|>0<|tool_call:name|>NAME<|tool_call:args|>",
        as_json,
        "<|tool_call:end|>",
    ),
    Sample(
        "plamo",
        plamo("begin_tool_requests begin_tool_request begin_tool_name")
        + "NAME"
        + plamo("end_tool_name begin_tool_arguments")
        + "<|plamo:msg|>",
        as_json,
        plamo("end_tool_arguments end_tool_request end_tool_requests"),
    ),
    enveloped("result-tag", "<function_result>\n", "\n</function_result>", stands_alone=True),
    enveloped("fence", "```tool_call\n", "\n```"),
    enveloped("bare", "", "", stands_alone=True),
    Sample("bare", "[NAME(", keywords, ")]", stands_alone=True),
)
