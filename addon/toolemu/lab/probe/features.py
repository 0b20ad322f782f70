"""Whether JSON mode and the system role work."""

from toolemu.apis import CHAT
from toolemu.exchange.rejections import is_about_access
from toolemu.lab.client import Reply, RequestFailed
from toolemu.lab.probe.subject import Finding, Subject
from toolemu.prompt.notes import uncached

_NAME, _QUESTION = "Marmalade", "What is your name?"
_PADDING = "Keep each answer short, plain and friendly. " * 8
_DROPPED_TOKENS = 35  # half of what the padding adds to a prompt


def json_mode(subject: Subject) -> Finding:
    """The prompt asks for prose, so JSON can only be the option's doing. Vendors demand the word itself."""
    try:
        reply = subject.ask(
            "In one short sentence, what does JSON stand for?", response_format={"type": "json_object"}
        )
    except RequestFailed as failure:
        return failed(failure)
    if reply.text.lstrip().startswith("{"):
        return Finding("works")
    return Finding("ignored", "the reply was prose") if reply.text.strip() else Finding("unclear", "no reply")


def system_role(subject: Subject) -> Finding:
    """A small model may pay a system message no heed, so token counts have the last word."""
    try:
        in_system = subject.ask(_QUESTION, system=_briefing())
    except RequestFailed as failure:
        return failed(failure)
    if _knows_name(in_system):
        return Finding("works")
    try:
        in_user = subject.ask(f"{_briefing()} {_QUESTION}")
    except RequestFailed as failure:
        return Finding("unknown", str(failure))
    counted, whole = (CHAT.tokens(reply.usage)[0] for reply in (in_system, in_user))
    if counted and whole:
        if whole - counted > _DROPPED_TOKENS:
            return Finding("dropped", f"{whole - counted} of its tokens were not counted in the prompt")
        return Finding("works", "it was counted in the prompt, though the model did not use it")
    if _knows_name(in_user):
        return Finding("dropped", "no token counts, but the model learns a name only from a user message")
    return Finding("unclear", "no token counts, and the model cannot learn a name from either message")


def _briefing() -> str:
    return uncached(f"{_PADDING}Your name is {_NAME}.")


def _knows_name(reply: Reply) -> bool:
    return _NAME.lower() in reply.text.lower()


def failed(failure: RequestFailed) -> Finding:
    """A plain request has already worked, so an error is put down to what this one added."""
    is_refusal = failure.status and not is_about_access(failure.status)
    return Finding("refused" if is_refusal else "unknown", str(failure))
