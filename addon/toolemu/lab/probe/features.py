"""Whether tools, JSON mode and the system role work."""

from toolemu import jsonio
from toolemu.apis import CHAT
from toolemu.exchange import Exchange
from toolemu.exchange.detect import probe
from toolemu.exchange.link import Link, Step
from toolemu.exchange.route import Route
from toolemu.exchange.vocabulary import Broken, Input, Outcome, Signal
from toolemu.lab.endpoint import RequestFailed
from toolemu.lab.probe.subject import Finding, Subject
from toolemu.policy.knowledge import Knowledge
from toolemu.policy.rejections import says_nothing_of_request
from toolemu.settings import Settings
from toolemu.wire import Head, Request

_CODE_WORD = "marmalade"


def tools(subject: Subject) -> Finding:
    """The verdict of the proxy's own canary."""
    request = Request("POST", subject.endpoint.origin, CHAT.suffix, (), b"")
    link = Link(Settings(), Knowledge(), Outcome(CHAT.name))
    finding = Finding("unknown")

    def steps() -> Step[None]:
        nonlocal finding
        verdict = yield from probe(link, Route(request, subject.fields, CHAT))
        finding = Finding(verdict.support, verdict.why)

    exchange = Exchange(CHAT, request, link, steps())
    inputs: list[Input] = [Signal.START]
    while not exchange.finished:
        for command in exchange.handle(inputs.pop(0), 0):  # no time passes: the endpoint keeps its own
            if isinstance(command, Request):
                inputs = _answer_to(command, subject)
    return finding


def _answer_to(request: Request, subject: Subject) -> list[Input]:
    try:
        response = subject.endpoint.post(jsonio.loads(request.body))
    except RequestFailed as failure:
        return [Broken(str(failure))]
    return [Head(response.status_code, ()), response.content, Signal.UPSTREAM_END]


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
    secret, question = f"The code word is {_CODE_WORD}.", "What is the code word? Answer in one word."
    try:
        for _ in range(2):  # one miss may be the model's
            if _CODE_WORD in subject.ask(question, system=secret).text.lower():
                return Finding("works")
    except RequestFailed as failure:
        return failed(failure)
    try:
        if _CODE_WORD in subject.ask(f"{secret} {question}").text.lower():
            return Finding("dropped", "the model knows a word from a user message, and not from a system one")
    except RequestFailed as failure:
        return Finding("unknown", str(failure))
    return Finding("unclear", "the model cannot repeat a word from a user message either")


def failed(failure: RequestFailed) -> Finding:
    """A plain request has already worked, so an error is put down to what this one added."""
    is_refusal = (
        failure.status and failure.status not in (502, 503) and not says_nothing_of_request(failure.status)
    )
    return Finding("refused" if is_refusal else "unknown", str(failure))
