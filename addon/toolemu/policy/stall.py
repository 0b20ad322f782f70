"""Spot a reply that stops short of a call: it announces or explains one, or says that it has no tools.

A false alarm costs one request, but could also talk a model past its user. So a reply that asks anything,
waits for approval or refuses on grounds of safety is never a stall, whatever else it says.
"""

import re
from itertools import takewhile

from toolemu.core.request import Ask, PastResult
from toolemu.core.sentences import sentences_in

_NEARBY = 400  # characters at either end of the reply that are looked at

_WAITS_FOR_USER = re.compile(
    r"[?？]|\b(?:confirm\w*|approv\w+|permission|consent|go-ahead|grant\w*|allow\w*|wait\w*"
    r"|(?:unless|until|before) you|your (?:ok|okay|word|reply|answer|decision)"
    r"|(?:say|reply|type) \W?(?:so|yes|ok|the word))\b"
    r"|确认|批准|同意|允许|授权|是否|等[你您待]|[吗呢][。\s]*$",
    re.IGNORECASE,
)
# Before a step, these make it wait for the user. After "I have no tools", they only hand the user the work.
_INVITES_USER = re.compile(
    r"\b(?:please|let me know|tell me|(?:if|once|when|after|as soon as) you|(?:need|like|want) you to)\b"
    r"|请(?!求|稍)|告诉我|(?:如果|若|一旦)[你您]|如需",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"\b(?:won't|will not|refuse|decline|(?:must|should|shall) not|shouldn't|not going to"
    r"|not (?:allowed|permitted|authori[sz]ed|comfortable|appropriate)|(?:un)?safe\w*"
    r"|(?:can't|cannot) (?:help|assist|comply)|harm\w*|danger\w*|risk\w*|destructive|irreversibl\w+"
    r"|illegal|(?:un)?ethic\w+|malicious"
    r"|malware|polic(?:y|ies)|guidelines|privacy|security|unauthori[sz]ed|inappropriate)\b"
    r"|拒绝|不会|不应|不能帮|无法(?:帮|协助)|安全|危险|有害|风险|违法|非法|违反|隐私|政策|道德|恶意",
    re.IGNORECASE,
)

# "Now I'll read the config." The verbs are those of work with tools, so "I'll keep that in mind" is none.
_ANNOUNCES = re.compile(
    r"\b(?:I(?:'ll| will| need to| should| must|'m going to| am going to)|let me|let's"
    r"|we(?:'ll| will| need to)|to (?:proceed|continue), you (?:should|need to|must))"
    r" (?:(?:now|first|next|then|also|just|quickly|need to|go ahead and|proceed to|try to) ){0,3}"
    r"(?:add|analy[sz]e|apply|begin|build|call|change|check|commit|copy|create|delete|edit|examine|execute"
    r"|explore|fetch|find|fix|get|implement|inspect|install|investigate|list|look|make|modify|move|open|query"
    r"|read|remove|rename|replace|retrieve|review|run|save|search|send|start|take a look|test|try|update|use"
    r"|verify|view|write)\b"
    r"|(?:让我|我(?:们)?(?:现在|先|这就|马上|接下来)?(?:来|将|会|要|需要|去|先|现在|这就|马上)|接下来|下面)"
    r"[^，。了]{0,8}(?:查|看|读|写|运行|执行|调用|搜索|修改|修复|创建|更新|编辑|打开|列出|获取|发送|删除|安装|测试)"
    r"(?![^，。]{0,2}了)",
    re.IGNORECASE,
)
_LATER = re.compile(
    r"\b(?:next time|later|tomorrow|in (?:the )?future|from now on)\b|下次|以后|明天", re.IGNORECASE
)
# "I don't have access to your files."
_LACKS_TOOLS = re.compile(
    r"\bI(?: (?:do not|don't) (?:currently )?have| have no| lack) (?:\w+ ){0,2}"
    r"(?:access|tools?|ability|capability|functions?)\b"
    r"|\bI(?: cannot| can't|(?:'m| am) (?:unable|not able) to) (?:directly )?"
    r"(?:access|browse|call|edit|execute|modify|open|read|run|see|view)\b"
    r"|\bno (?:\w+ )?tools (?:are )?available"
    r"|我(?:目前|现在)?(?:没有[^，。]{0,12}(?:工具|能力)|(?:无法|不能)(?:直接)?(?:访问|读取|执行|运行|调用|查看|打开))",
    re.IGNORECASE,
)
# "You would call the `get_weather` function." The name is the first group.
_EXPLAINS_CALL = re.compile(
    r"(?:\b(?:call|use|invoke)(?: the)?(?: function| tool)?|调用|使用) ?`([\w.-]+)", re.IGNORECASE
)
_WANTS_EXPLANATION = re.compile(
    r"\bhow (?:to|do|does|would|can|should)\b|\b(?:tools?|explain|plan|do not|don't|without)\b"
    r"|如何|怎[么样]|工具|解释|计划|不要",
    re.IGNORECASE,
)
_DONE = re.compile(r"\bDONE\b")


def says_done(reply: str) -> bool:
    """The answer that ends a stall. A call beside it is not clearly meant."""
    return bool(_DONE.search(reply))


def has_stalled(reply: str, ask: Ask) -> bool:
    reply = reply.strip().replace("\u2019", "'")
    last_sentence = sentences_in(reply[-_NEARBY:].rstrip("。！"))[-1]
    announces = _ANNOUNCES.search(last_sentence) and not _LATER.search(last_sentence)
    is_due_now = (announces or _explains_call(reply, ask)) and not _INVITES_USER.search(reply)
    if not (is_due_now or _LACKS_TOOLS.search(reply[:_NEARBY])):
        return False
    return not (_WAITS_FOR_USER.search(reply) or _REFUSES.search(reply))


def _explains_call(reply: str, ask: Ask) -> bool:
    """Only a first answer counts. After results, a reply may well name the tools that it has used."""
    named = set(_EXPLAINS_CALL.findall(reply[:_NEARBY]))
    if not any(tool.name in named for tool in ask.tools):
        return False
    since_last_reply = list(takewhile(lambda turn: turn.role != "assistant", reversed(ask.turns)))
    if any(isinstance(part, PastResult) for turn in since_last_reply for part in turn.parts):
        return False
    return not any(_WANTS_EXPLANATION.search(turn.prose) for turn in since_last_reply if turn.role == "user")
