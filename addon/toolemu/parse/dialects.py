"""Every marker that the parser knows, as data. `markers.HOLES` defines the holes in the templates.

A row names only its tags. Any body may follow any opener, and openers nest, so a wrapper is an
opener like the others.
"""

from dataclasses import dataclass

from toolemu.core.request import DEFAULT_TAG, result_tag

MINIMAX = "]<]minimax[>["
_PARAMETER_END = ("</{vendor}parameter{attrs}>",)


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    opens: tuple[str, ...] = ()
    closes: tuple[str, ...] = ()
    name_separators: tuple[str, ...] = ()  # between a tool's name and its arguments
    parameter: tuple[str, ...] = ()  # opens one argument, whose value is raw text
    parameter_end: tuple[str, ...] = ()
    value_start: tuple[str, ...] = ()  # between a parameter's tag and its value
    padded: bool = False  # a value may have one newline of layout on each side
    inline: bool = False  # but as a rule, not inside this dialect's wrapper
    cdata: bool = False  # a value may be quoted as CDATA
    bare_keys: bool = False  # unquoted keys are the format, not a fault
    borrowed_closers: tuple[str, ...] = ()  # closers that mean something else outside this dialect's blocks
    tentative: bool = False  # the opener has other uses, so only a call to a declared tool counts
    wraps: bool = False  # the blocks inside are another row's, but the call is reported as this one's


def instructed(tag: str) -> Dialect:
    return Dialect("instructed", opens=(f"<{tag}{{attrs}}>",), closes=(f"</{tag}{{attrs}}>",))


def result_block(tag: str) -> Dialect:
    """Invented when it follows a call. With no call before it, it may hold one."""
    tags = (result_tag(tag), "function_results", "tool_response", "tool_result")
    return Dialect(
        "result-tag",
        opens=tuple(f"<{name}{{n}}{{attrs}}>" for name in tags),
        closes=tuple(f"</{name}{{n}}>" for name in tags),
        tentative=True,
    )


BARE = Dialect("bare", tentative=True)
FENCE = Dialect(
    "fence",
    opens=("{fence}tool_call{eol}", "{fence}tool_calls{eol}", "{fence}function_call{eol}"),
    borrowed_closers=("```",),
)

DIALECTS: tuple[Dialect, ...] = (
    instructed(DEFAULT_TAG),
    Dialect(
        "hermes",
        opens=("<tool_call{attrs}>", "<tool_calls>", "<tool_call_invoke>"),
        closes=("</tool_call{attrs}>", "</tool_calls>", "</tool_call_invoke>"),
        borrowed_closers=("</think>",),
    ),
    Dialect(
        "plain-tag",
        opens=("<tools>", "<function>"),
        closes=("</tools>", "</function{attrs}>"),
        tentative=True,
    ),
    Dialect(
        "qwen-xml",
        opens=("<function={name}>", "<function={quoted}>"),
        closes=("</function{attrs}>",),
        parameter=("<parameter={quoted}>", "<parameter={key}>"),
        parameter_end=_PARAMETER_END,
        padded=True,
    ),
    Dialect(
        "deepseek-v3", opens=("function<{bar}tool{_}sep{bar}>",), closes=("<{bar}tool{_}call{_}end{bar}>",)
    ),
    Dialect(
        "deepseek-v31",
        opens=(
            "<｜tool{_}calls{_}begin｜>",
            "<｜tool{_}call{_}begin｜>",
            "<|tool▁calls▁begin|>",
            "<|tool▁call▁begin|>",
        ),
        closes=("<{bar}tool{_}calls{_}end{bar}>", "<{bar}tool{_}call{_}end{bar}>"),
        name_separators=("<{bar}tool{_}sep{bar}>",),
    ),
    Dialect(
        "dsml",
        opens=("<{dsml}invoke name={quoted}{attrs}>", "<{dsml}{word}>"),
        closes=("</{dsml}invoke>", "</{dsml}calls>", "</{dsml}{word}calls>"),
        parameter=("<{dsml}parameter name={quoted}{attrs}>",),
        parameter_end=("</{dsml}parameter>",),
    ),
    Dialect(
        "function-xml",
        opens=("<function name={quoted}{attrs}>",),
        closes=("</function{attrs}>", "</arguments>"),
        name_separators=("<arguments>",),
        parameter=("<param name={quoted}{attrs}>",),
        parameter_end=("</param>",),
        cdata=True,
    ),
    Dialect(
        "minimax",
        opens=("<minimax:tool_call>", MINIMAX + "<tool_call>", MINIMAX + "<invoke name={quoted}>"),
        closes=("</minimax:tool_call>", MINIMAX + "</tool_call>", MINIMAX + "</invoke>"),
        wraps=True,
    ),
    Dialect(
        "seed",
        opens=("<seed:tool_call>", "<|FunctionCallBegin|>"),
        closes=("</seed:tool_call>", "<|FunctionCallEnd|>"),
        inline=True,
        wraps=True,
    ),
    Dialect(
        "invoke",
        opens=(
            "<{vendor}invoke name={quoted}{attrs}>",
            "<{vendor}function_calls>",
            "<{vendor}tool_call>",
            "<dots_function_call>",
        ),
        closes=(
            "</{vendor}invoke{attrs}>",
            "</{vendor}function_calls>",
            "</{vendor}tool_call>",
            "</dots_function_call>",
        ),
        parameter=("<{vendor}parameter name={quoted}{attrs}>",),
        parameter_end=_PARAMETER_END,
    ),
    Dialect(
        "glm",
        name_separators=("<tool_sep>",),
        parameter=("<arg_key>{key}</arg_key>", "{name}</arg_key>"),
        parameter_end=("</arg_value>",),
        value_start=("<arg_value>", "</arg_key>"),
    ),
    Dialect(
        "kimi",
        opens=("<|tool_calls_section_begin|>", "<|tool_call_section_begin|>", "<|tool_call_begin|>"),
        closes=("<|tool_calls_section_end|>", "<|tool_call_section_end|>", "<|tool_call_end|>"),
        name_separators=("<|tool_call_argument_begin|>",),
    ),
    Dialect(
        "kimi-k3",
        opens=("<|open|>tools<|sep|>", "<|open|>call tool={quoted}{attrs}<|sep|>"),
        closes=("<|close|>tools<|sep|>", "<|close|>call<|sep|>"),
        parameter=("<|open|>argument key={quoted}{attrs}<|sep|>",),
        parameter_end=("<|close|>argument<|sep|>",),
    ),
    Dialect("mistral", opens=("[TOOL_CALLS]",), name_separators=("[CALL_ID]{word}[ARGS]", "[ARGS]")),
    Dialect("llama", opens=("<|python_tag|>",)),
    Dialect(
        "pythonic",
        opens=("<|python_start|>", "<|tool_call_start|>"),
        closes=("<|python_end|>", "<|tool_call_end|>"),
    ),
    Dialect(
        "harmony",
        opens=(
            "{role}<|channel|>{word} to={name}{header}<|message|>",
            "<|start|>assistant to={name}{header}<|message|>",
            "to={name}{header}<|message|>",
        ),
        closes=("<|call|>",),
    ),
    Dialect(
        "gemma",
        opens=("<|tool_call>", "<start_function_call>"),
        closes=("<tool_call|>", "<end_function_call>"),
        bare_keys=True,
    ),
    Dialect("granite", opens=("<|tool_call|>",)),
    Dialect("phi", opens=("functools[",), tentative=True),
    Dialect("cohere", opens=("<|START_ACTION|>",), closes=("<|END_ACTION|>",)),
    Dialect("longcat", opens=("<longcat_tool_call>",), closes=("</longcat_tool_call>",)),
    Dialect(
        "internlm",
        opens=("<|action_start|><|plugin|>", "<|action_start|> <|plugin|>"),
        closes=("<|action_end|>",),
    ),
    result_block(DEFAULT_TAG),
    FENCE,
    BARE,
)

# Gemma's strings: raw text between two of the same.
RAW_QUOTES = ('<|"|>', "<escape>")

REASONING = (
    ("<think>", "</think>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
)
# Harmony's reasoning, which runs to the end of its message and need not lead the reply.
ANALYSIS = "{role}<|channel|>analysis<|message|>"

# These only frame the answer.
CHANNELS = (
    "{role}<|channel|>final{header}<|message|>",
    "{role}<|channel|>commentary<|message|>",
    "<|open|>response<|sep|>",
    "<|close|>response<|sep|>",
    "<|START_RESPONSE|>",
    "<|END_RESPONSE|>",
)

RESULTS = (
    "<{bar}tool{_}outputs{_}begin{bar}>",
    "<{bar}tool{_}output{_}begin{bar}>",
    "[TOOL_RESULTS]",
    "<|tool_response>",
    "<start_function_response>",
    "<|start|>functions.",
    "<|im_start|>user",
    "<|im_start|>tool",
    "<|observation|>",
)

END_OF_TURN = (
    "<|im_end|>",
    "<{bar}end{_}of{_}sentence{bar}>",
    "</s>",
    "<|eom_id|>",
    "<|eot_id|>",
    "<|END_OF_TURN_TOKEN|>",
    "<|end|>",
    "<|return|>",
    "<|endoftext|>",
    "<end_of_turn>",
)
