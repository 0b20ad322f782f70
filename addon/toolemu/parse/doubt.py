"""Whether the prose around a reply's calls leaves it clear that they are meant.

No rule here knows a particular tag or kind of quotation. A call is clear when it stands apart from the
sentences around it, inside nothing, and with nothing after it but plain prose. Anything else is a doubt,
which costs one question to the model and never a wrong call.
"""

import re
from collections import Counter
from itertools import pairwise

import regex

from toolemu.core.events import Doubt, Sign
from toolemu.parse.calls import ToolIndex
from toolemu.parse.outline import Outline
from toolemu.parse.unread import names_a_call, shows_a_call

_NEARBY = 300  # characters of a line or a sentence that are looked at
_ONLY_SEPARATORS = re.compile(r"[\s,;]*")
# What may stand before a call on its line: whole sentences, a lead-in with a colon, or a list's number.
_LEAD_IN = regex.compile(
    r"\s*+(?:(?:[\w¿¡]|\*\*).*(?:[\p{Sentence_Terminal}:：…]|\p{Emoji_Presentation})\**\s*+)?"
)
_INTERJECTION = re.compile(
    r"\s*(?:[A-Za-z-]+(?: [a-z]+)?|\w{1,4})\s*"
)  # "One moment", too short for a clause

# <ponder>, </ponder>, <|end_of_thought|>, ◁think▷, [/PLAN], [quote=Ann] or &lt;b&gt;
_TAG = regex.compile(
    r"(?:<|&lt;|[^\p{ASCII}\w\s\p{Quotation_Mark}（])"
    r"(?P<name>[/|｜]{0,2}\w[^\s<>]{0,60}?)(?: [^<>\n]{0,200}?)?"
    r"(?:>|&gt;|(?<!\s.*)[\p{Pe}\p{Sm}\p{So}])"
    r"|\[(?P<name>/?[A-Za-z][\w:-]{1,40})(?:=[^\]\n]{0,60})?\](?!\()"
)
_WHICH_END = re.compile(r"begin|start|open|prefix|end|stop|close|suffix|=.*|[\W_]")
_QUOTED_LINE = re.compile(r"^ *> .*\n", re.MULTILINE)
_VOID_ELEMENTS = ("br", "hr", "img")
_QUOTATION_MARK = regex.compile(r"(?!['’])\p{Quotation_Mark}|^[ \t]*'|(?<!\w)’|(?<=[.!?])’", regex.MULTILINE)
_OPENING_BRACKET = regex.compile(r"(?!\p{Quotation_Mark})\p{Ps}|<!--|(?<!\S)/\*")
_CLOSING_BRACKET = regex.compile(r"(?!\p{Quotation_Mark})\p{Pe}|-->|\*/")
# A line of prose begins with a word, perhaps after a bullet, an emphasis, an emoji or a bracket.
_LINE_OF_PROSE = regex.compile(
    r"\s*+(?:$|(?:[-*•] |\p{Extended_Pictographic}\ufe0f? )?(?:\*{1,2}|[(¿¡（])?[\p{L}\p{N}])"
)
_NOT_PROSE = re.compile(r"[<>{}|\\]|[#$%&+:=@^~]{2}")
_SHOUTED_LINE = re.compile(r"[^a-z]*\b(?:END|EOF|[A-Z]+_[A-Z]+)[^a-z]*|(?i:\s*end\b[\w ]{0,30}\W*)")
_LABEL_AND_TEXT = regex.compile(r"^[ \t*]*+\p{L}[\p{L} _]{0,24}[:：]\**+\s*+\S", regex.MULTILINE)
_SENTENCE_BREAK = regex.compile(r"[.!?]\s++(?=\p{Lu})|[。！？]\s*+(?=\S)|\n\s*+(?=\S)")

# Wording is the last line of defence, for the cases that show in nothing else.
_NOT_RUN = (
    r"(?:\bnot|n['’]t|\bnever) (?:be |going to |actually )?(?:run|ran|call|send|sent|execut|follow|act)"
)
_INTRODUCES_EXAMPLE = re.compile(
    r"\bfor (?:example|instance)\b|\be\.g\.|\b(?:example|sample|avoid|not)(?: call)?\W*$|\blike (?:this|so)\b"
    rf"|\b(?:you|i|we|one|call) (?:would|could|might)\b(?! like| not)"
    rf"|{_NOT_RUN}(?:ning|ing)?\b(?: it| this| that|\W*$)"
    r"|例如|比如|示例|不要(?:运行|执行|调用)",
    re.IGNORECASE,
)
_WITHDRAWS = re.compile(
    r"[?？]|\b(?:ignore|disregard|scratch|cancel) (?:that|this|it|the (?:call|above))|\bnever mind\b"
    rf"|\b(?:wait|no|actually|hmm|oops)[,.!:—]|\bno wait\b"
    rf"|\binstead\b|\bsecond thought|\bexample\b|{_NOT_RUN}"
    r"|忽略|不对|等等|不要",
    re.IGNORECASE,
)
_REPORTS_RESULT = re.compile(
    r"\b(?:found|returned|shows|showed|succeeded|passed|failed|confirms|confirmed|result|output)\b|结果|返回",
    re.IGNORECASE,
)


def doubt_about(outline: Outline, reply: str, tool_index: ToolIndex) -> Doubt | None:
    prose = outline.prose(reply)
    if sign := _sign_around_calls(prose):
        return Doubt(sign)
    if names_a_call("\n".join(prose), tool_index) or shows_a_call(outline.last_example(reply), tool_index):
        return Doubt(Sign.UNREAD)
    return None


def _sign_around_calls(prose: list[str]) -> Sign | None:
    """`prose` holds the text before the first call, between each two, and after the last."""
    if len(prose) == 1:
        return None
    first, *between, last = ["" if _ONLY_SEPARATORS.fullmatch(text) else text for text in prose]
    if any(map(_has_markup, [*between, last])):
        return Sign.MARKUP_AFTER
    if any(map(_reads_as_result, between)):
        return Sign.INVENTED_RESULT
    if _leaves_open(first):
        return Sign.ENCLOSED
    for before, after in pairwise([first, *between, last]):
        if _is_in_sentence(before, after):
            return Sign.IN_SENTENCE
        if _INTRODUCES_EXAMPLE.search(_last_sentence(before)) or _WITHDRAWS.search(after):
            return Sign.HEDGED
    return None


def _has_markup(text: str) -> bool:
    """After a call: "</ponder>", "<|user|>", "```", "=== END ===", or "and so on.”"."""
    if not text:
        return False
    _, *lines = text.split("\n")
    if any(not _LINE_OF_PROSE.match(line) or _SHOUTED_LINE.fullmatch(line[:_NEARBY]) for line in lines):
        return True
    return (
        bool(_NOT_PROSE.search(text) or _TAG.search(text))
        or _has_odd_quote(text)
        or _open_brackets(text) != 0
    )


def _reads_as_result(text: str) -> bool:
    """Between two calls, one sentence may introduce the next. "Observation: empty" does not."""
    text = text.strip()
    return bool(_LABEL_AND_TEXT.search(text) or _SENTENCE_BREAK.search(text) or _REPORTS_RESULT.search(text))


def _leaves_open(text: str) -> bool:
    """Before the first call: "<ponder>Perhaps", or "The page says “Run this."."""
    if not text:
        return False
    text = _QUOTED_LINE.sub("", text)
    counts: Counter[str] = Counter()
    leading: set[str] = set()  # a tag in mid-line may be only a word, as in List<String>
    for tag in _TAG.finditer(text):
        name = _WHICH_END.sub("", tag["name"].lower())
        closes_nothing = tag["name"].startswith("/") and counts[name] % 2 == 0
        if name not in _VOID_ELEMENTS and not tag[0].endswith("/>") and not closes_nothing:
            counts[name] += 1
            line_before = text[max(tag.start() - _NEARBY, 0) : tag.start()].rpartition("\n")[2]
            if not line_before.strip() or text.startswith("\n", tag.end()):
                leading.add(name)
    return any(counts[name] % 2 for name in leading) or _has_odd_quote(text) or _open_brackets(text) > 0


def _has_odd_quote(text: str) -> bool:
    return len(_QUOTATION_MARK.findall(text)) % 2 == 1


def _open_brackets(text: str) -> int:
    return len(_OPENING_BRACKET.findall(text)) - len(_CLOSING_BRACKET.findall(text))


def _is_in_sentence(before: str, after: str) -> bool:
    """As in "Sending CALL would lose data", "| CALL |", or "I might send\\nCALL\\nbut it is risky"."""
    line_before = before.rpartition("\n")[2]
    if line_before.rstrip().endswith(">"):  # a tag that closes, as nothing was left open
        line_before = ""
    if len(line_before) > _NEARBY:
        line_before = line_before[:1] + line_before[-_NEARBY:]
    goes_on = after.partition("\n")[0].strip() or after.lstrip()[:1].islower()
    return bool(goes_on) or not (_LEAD_IN.fullmatch(line_before) or _INTERJECTION.fullmatch(line_before))


def _last_sentence(text: str) -> str:
    return _SENTENCE_BREAK.split(text.rstrip()[-_NEARBY:])[-1]
