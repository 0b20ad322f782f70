"""Every marker that the parser knows, as data. `markers.HOLES` defines the holes in the templates.

A row names only its tags. Any body may follow any opener, and openers nest, so a wrapper is an
opener like the others.
"""

from dataclasses import dataclass

from toolemu.core import tags
from toolemu.core.tags import DEFAULT_TAG

ARGUMENT = "argument"  # the tag around a value in the raw style
MINIMAX = "]<]minimax[>["
_PARAMETER_END = ("</{vendor}parameter{attrs}>", "</{dsml}parameter>")
_ASSISTANT = "<|start|>assistant"


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    opens: tuple[str, ...] = ()
    closes: tuple[str, ...] = ()
    name_separators: tuple[str, ...] = ()  # between a tool's name and its arguments
    parameter: tuple[str, ...] = ()  # opens one argument, whose value is raw text
    parameter_end: tuple[str, ...] = ()
    value_start: tuple[str, ...] = ()  # the first opens a value, and the others may stand before it
    padded: bool = False  # a value may have one newline of layout on each side
    inline: bool = False  # values inside this wrapper have no such newlines, unless all of them do
    cdata: bool = False  # a value may be quoted as CDATA
    bare_keys: bool = False  # unquoted keys are the format, not a fault
    borrowed_closers: tuple[str, ...] = ()  # these mean something else outside this dialect's blocks
    tentative: bool = False  # the opener has other uses, so only a call to a declared tool counts
    wraps: bool = False  # the blocks inside are another row's, but the call is reported as this one's
    is_header: bool = False  # the opener names a message's recipient, and the message may be another block
    is_result: bool = False  # after a call, the opener begins an invented result


def _templates(tag: str, number: str = "") -> tuple[str, str]:
    """A tag's opener and its closer."""
    attributes = "{square_attrs}" if tags.is_square(tag) else "{attrs}"
    numbered = tags.renamed(tag, tags.name_of(tag) + number)
    return tags.opening(numbered, attributes), tags.opening(
        tags.renamed(tag, f"/{tags.name_of(numbered)}"), attributes
    )


def instructed(tag: str) -> Dialect:
    opener, closer = _templates(tag)
    return Dialect(
        "instructed",
        opens=(opener,),
        closes=(closer,),
        parameter=(f"<{ARGUMENT}{{n}} name={{quoted}}{{attrs}}>",),
        parameter_end=(f"</{ARGUMENT}>",),
        padded=True,
    )


def result_block(tag: str) -> Dialect:
    """A result tag after a call is an invented result. Before any call, some models misuse it for a call."""
    names = (tags.result_tag(tag), "function_results", "tool_response", "tool_result")
    openers, closers = zip(*(_templates(name, "{n}") for name in names), strict=True)
    return Dialect(
        "result-tag",
        opens=openers,
        closes=closers,
        tentative=True,
        is_result=True,
    )


BARE = Dialect("bare", tentative=True)
FENCE = Dialect(
    "fence",
    opens=("```{ticks}tool_call{eol}", "```{ticks}tool_calls{eol}", "```{ticks}function_call{eol}"),
    borrowed_closers=("```",),
)

DIALECTS: tuple[Dialect, ...] = (
    instructed(DEFAULT_TAG),
    Dialect(
        "hermes",
        opens=("<tool_call{attrs}>", "<tool_calls>", "<tool_call_invoke>"),
        closes=("</tool_call{attrs}>", "</tool_calls>", "</tool_call_invoke>"),
    ),
    Dialect(
        "plain-tag",
        opens=("<tools>", "<tool>", "<function>"),
        closes=("</tools>", "</tool>", "</function{attrs}>"),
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
            "<｜tool{_}calls｜>",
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
        "k2-horizon",
        opens=("<ifm|tool_calls>", "<ifm|tool_call>"),
        closes=("</ifm|tool_calls>", "</ifm|tool_call>"),
        wraps=True,
    ),
    Dialect(
        "hunyuan",
        opens=("<tool_calls:{word}>", "<tool_call:{word}>"),
        closes=("</tool_calls:{word}>", "</tool_call:{word}>"),
        wraps=True,
    ),
    Dialect("iquest", opens=("<iquest_tool_call>",), closes=("</iquest_tool_call>",), wraps=True),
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
        name_separators=("<tool_sep{suffix}>",),
        parameter=("<{vendor}arg_key{suffix}>{key}</{vendor}arg_key{suffix}>", "{name}</arg_key>"),
        parameter_end=("</{vendor}arg_value{suffix}>",),
        value_start=(
            "<{vendor}arg_value{suffix}>",
            "<{vendor}arg_type>{word}</{vendor}arg_type>",
            "</arg_key>",
        ),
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
    Dialect(
        "mistral",
        opens=("[TOOL_CALLS]",),
        borrowed_closers=("[/TOOL_CALLS]",),
        name_separators=("[CALL_ID]{word}[ARGS]", "[ARGS]"),
    ),
    Dialect("llama", opens=("<|python_tag|>",)),
    Dialect(
        "pythonic",
        opens=("<|python_start|>", "<|tool_call_start|>"),
        closes=("<|python_end|>", "<|tool_call_end|>"),
    ),
    Dialect(
        "harmony",
        opens=(
            "<|channel|>{word} to={name}{header}<|message|>",
            _ASSISTANT + "<|channel|>{word} to={name}{header}<|message|>",
            _ASSISTANT + " to={name}{header}<|message|>",
            "{edge}to={name}{header}<|message|>",
        ),
        closes=("<|call|>",),
        is_header=True,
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
    Dialect(
        "gigachat",
        opens=(
            "<|function_call|>",
            "<|message_sep|>{gap}function call<|role_sep|>",
            "function call<|role_sep|>",
        ),
    ),
    Dialect(
        "inkling",
        opens=("<|message_model|>{label}<|content_invoke_tool_json|>", "<|content_invoke_tool_json|>"),
        borrowed_closers=("<|end_message|>",),
    ),
    Dialect("nemotron", opens=("<TOOLCALL>",), closes=("</TOOLCALL>",)),
    Dialect("apertus", opens=("<|tools_prefix|>",), closes=("<|tools_suffix|>",)),
    Dialect(
        "solar",
        opens=("<|tool_calls|>", "<|tool_call:begin|>{label}<|tool_call:name|>"),
        closes=("<|tool_call:end|>",),
        name_separators=("<|tool_call:args|>",),
    ),
    Dialect(
        "plamo",
        opens=(
            "<|plamo:begin_tool_requests:plamo|>",
            "<|plamo:begin_tool_request:plamo|>{gap}<|plamo:begin_tool_name:plamo|>",
        ),
        closes=(
            "<|plamo:end_tool_requests:plamo|>",
            "<|plamo:end_tool_arguments:plamo|>{gap}<|plamo:end_tool_request:plamo|>",
        ),
        name_separators=tuple(
            f"<|plamo:end_tool_name:plamo|>{{gap}}<|plamo:begin_tool_arguments:plamo|>{form}<|plamo:msg|>"
            for form in ("", "<|plamo:constrain|>{word}")
        ),
    ),
    result_block(DEFAULT_TAG),
    FENCE,
    BARE,
)

# Gemma's strings: raw text between two of the same.
RAW_QUOTES = ('<|"|>', "<escape>")
# Besides white space, commas and semicolons, these may stand between two bodies of one block.
BODY_SEPARATORS = ("<sep>", "<br>")

REASONING = (
    ("<{vendor}think{suffix}>", "</{vendor}think{suffix}>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("◁think▷", "◁/think▷"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
)

# Some formats make a reply of messages. One that is reasoning need not lead the reply. It runs to a
# marker of MESSAGE_ENDS, or to the next message's header, which begins with one of MESSAGE_STARTS.
REASONING_MESSAGES = (
    "<|channel|>analysis<|message|>",
    _ASSISTANT + "<|channel|>analysis<|message|>",
    _ASSISTANT + " to=self<|message|>",
    "{edge}to=self<|message|>",
    "<|message_model|><|content_thinking|>",
    "<|content_thinking|>",
    "<|think|>",
)
MESSAGE_ENDS = ("<|end|>", "<|return|>", "<|eom|>", "<|eot|>", "<|end_message|>")
MESSAGE_STARTS = ("<|start|>", "<|channel|>", "<|message_model|>")

# These only frame the answer.
CHANNELS = (
    "<|channel|>final{header}<|message|>",
    "<|channel|>commentary<|message|>",
    _ASSISTANT + "<|channel|>final{header}<|message|>",
    _ASSISTANT + "<|channel|>commentary<|message|>",
    _ASSISTANT + " to=user<|message|>",
    "{edge}to=user<|message|>",
    "{edge}<|message|>",
    "<|message_model|><|content_text|>",
    "<|content_text|>",
    "<|begin|>assistant",
    "<|content|>",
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
    "<|endoftext|>",
    "<end_of_turn>",
    "<|iquest_end|>",
    *MESSAGE_ENDS,
)
