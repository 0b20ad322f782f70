"""Whether text that gave no call names a declared tool in the shape of one.

This is what catches a format that has no row, and one that a gateway has mangled. It only has to tell a
call's shape from a mention: the model is then asked to write its calls in a form that is read.
"""

import re
from functools import lru_cache

from toolemu.parse.calls import ToolIndex

_NEARBY = 300  # characters on each side of a name that are looked at
_NAMESPACE = r"(?:\w+[.:])?"
_QUOTE = r"""(?:\\*["'“”]|&quot;|&#\w+;)"""
_OPENS_TAG, _CLOSES_TAG = r"(?:<|&lt;|\\u003c|[＜‹〈⟨])", r"(?:>|&gt;|\\u003e|[＞›〉⟩])"

# A list, a quoted line, a heading, a table or a program, in an answer that describes the tool.
_DESCRIPTION_BEFORE = re.compile(r"(?:^\s*(?:[-*•+>]|#+|\d+[.)]) +[*_\[]*|^\s*\*\*|\| +|\w = |\bdef )\Z")
_METHOD_OF = re.compile(r"\w(?<!functions)(?<!tools)(?<!api)\.\Z")  # files.list() is no call to `list`
_WORD_BEFORE = re.compile(r"""[^\W_][,.;)]? +[(*_"'“]*\Z""")
_SENTENCE_START = re.compile(r"\s*(?:[-*•+] |\d+[.)] )?(?:[^\W\d_]+[,']?\w* |[^\x00-\u2e7f]{2})")
_SENTENCE_END = re.compile(r"(?:[.!?:。！？：]|[^\W\d_] [^\W\d_]+)\s*\Z")
# <ls>, <use name="ls">, <|tool|>ls, [CALL] ls
_TAG_BEFORE = re.compile(
    rf"(?:{_OPENS_TAG}(?:[^<>\s/][^<>\n]*[=:]\s*{_QUOTE}?)?|{_OPENS_TAG}[^<>\s][^<>\n]*(?<!<b)(?<!<li)(?<!<td)"
    rf"(?<!<code){_CLOSES_TAG}\s*|\[/?[a-z_]*(?:tool|call|function)[a-z_]*[]:]\s*){_NAMESPACE}\Z"
)
_NAME_IN_OBJECT = re.compile(rf"\{{\s*{_QUOTE}?\w+{_QUOTE}?\s*:\s*{_QUOTE}{_NAMESPACE}\Z")
_REACT_BEFORE = re.compile(
    r"^[\W_]*(?:action|tool|function|call)(?:[_ ]?(?:name|call|\d+))?\W*[:：=][^\w\[]*\Z"
)
# ls(path="a"), ls("a"), ls(), ls {"path": "a"}, or {"ls": {"path": "a"}}
_ARGUMENTS_AFTER = re.compile(
    r"""\(\s*(?:[\w-]+\s*=|[\w-]+:\s*["'\d]|["'{\d])|\(\)\W*(?:\n|\Z)"""
    rf"|(?: with(?: \w+)?)?[^\w{{]{{0,12}}(?:json\s*)?\{{\s*(?:{_QUOTE}|\w+:|\}})"
)
_ARGUMENTS_WORD = r"arg(?:ument)?s?|param(?:eter)?s?|input|arg_\w+|\w+_(?:input|args|arguments)"
_DEFINITION_AFTER = re.compile(r"\W+description\W")
_FENCE = re.compile(r"\s*(?:(?P<fence>`{3,}|~{3,})(?P<info>[^\n]*)\n|`+)?")
_PROGRAM_START = re.compile(r"\s*(?:[\w.]+ +[\w=({*]|#|//|/\*|@|\$ |<[!?])")


def names_a_call(text: str, tool_index: ToolIndex) -> bool:
    text = text.lower()
    for tool in tool_index.tools:
        name = tool.name.lower()
        if name not in text:
            continue
        key_pattern = _key_pattern(frozenset(tool_index.shape(tool.name).keys))
        for match in _name_pattern(name).finditer(text):
            before = text[max(match.start() - _NEARBY, 0) : match.start()]
            after = text[match.end() : match.end() + _NEARBY]
            if _has_shape_of_call(before, after, key_pattern):
                return True
    return False


def shows_a_call(example: str, tool_index: ToolIndex) -> bool:
    """Whether an example that ends the reply is a call, and not a program that uses the tool."""
    opening = _FENCE.match(example)
    assert opening
    content = example[opening.end() :].rstrip()
    if opening["fence"] and not content.endswith(opening["fence"]):  # left open, it may hide any call
        return names_a_call(content, tool_index)
    if _PROGRAM_START.match(content):
        return False
    content = content.rstrip("`~")[:_NEARBY]
    if opening["info"] and content.lstrip().startswith("{"):  # the fence may be labelled with the tool's name
        content = f"{opening['info']}\n{content}"
    return names_a_call(content, tool_index)


def _has_shape_of_call(before: str, after: str, key_pattern: re.Pattern[str]) -> bool:
    line_before, line_after = before.rpartition("\n")[2], after.partition("\n")[0]
    is_in_sentence = _SENTENCE_START.match(line_before) and _SENTENCE_END.search(line_after)
    if is_in_sentence or _DEFINITION_AFTER.match(after):
        return False
    if _TAG_BEFORE.search(before[-80:]):
        return not _SENTENCE_END.search(line_after) or "<" in line_after
    if _DESCRIPTION_BEFORE.search(line_before[-40:]) or _METHOD_OF.search(line_before[-12:]):
        return False
    if _ARGUMENTS_AFTER.match(after):
        return True
    if _WORD_BEFORE.search(line_before[-8:]):
        return False
    if _NAME_IN_OBJECT.search(before) and after[1:].lstrip().startswith("}"):  # {"name": "ls"}
        return True
    if _REACT_BEFORE.match(line_before) and not re.match(r" +\w+ ", line_after):  # Action: ls
        return True
    if re.match(r"\W* \w+ \w+ ", line_after):  # ls: lists a folder
        return False
    return bool(key_pattern.search(after[:120]) or ("{" in before and key_pattern.search(before)))


@lru_cache(maxsize=1024)
def _name_pattern(name: str) -> re.Pattern[str]:
    """The name as a word. One between two plain words is passed over here, for speed."""
    escaped = re.escape(name)
    return re.compile(
        rf"{escaped}(?<![\w-]{escaped})(?![\w-]|\.\w)(?:(?<![a-z] {escaped})|(?! (?!with )[a-z]))"
    )


@lru_cache(maxsize=1024)
def _key_pattern(keys: frozenset[str]) -> re.Pattern[str]:
    """An argument's key, or a word for them all, where a key stands: `"path":`, `<args>`, `path=`."""
    words = "|".join([_ARGUMENTS_WORD, *(re.escape(key.lower()) for key in sorted(keys))])
    return re.compile(
        rf"(?<![\w*])(?<![-*] )(?:{words})(?:{_QUOTE}|[^\w\s*])?(?: ?[:=]|{_CLOSES_TAG}|{_OPENS_TAG}/)"
    )
