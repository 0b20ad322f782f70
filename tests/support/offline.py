"""Drive an exchange with no proxy and no socket, on a clock that only moves when nothing else can happen."""

import json
from dataclasses import dataclass, field

from toolemu.exchange import open_exchange
from toolemu.exchange.commands import Action, Log, Reply, Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.offline import drive
from toolemu.exchange.outcome import Outcome
from toolemu.lab.gateway import Received
from toolemu.settings import Settings
from toolemu.wire import Head, Request

ORIGIN = "http://gateway.invalid:80"


@dataclass
class Result:
    outcome: Outcome
    sent: list = field(default_factory=list)  # each request's body, as JSON
    status: int = 0
    body: bytes = b""
    is_broken: bool = False
    seconds: float = 0

    @property
    def json(self):
        return json.loads(self.body)


class OfflineProxy:
    """`script` turns a request into an Answer. A number in its body is so many seconds of silence."""

    def __init__(self, script, origin=ORIGIN, **settings):
        self.script, self.origin, self.settings = script, origin, Settings(**settings)
        self.knowledge = Knowledge()
        self.now = 0.0
        self.log = []
        self.shown = {"capabilities": ["completion"]}  # by Ollama's /api/show

    def post(self, path, body, headers=None):
        """None when the request passes untouched."""
        fields = tuple((name.encode(), value.encode()) for name, value in (headers or {}).items())
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        request = Request("POST", self.origin, path, fields, content)
        exchange = open_exchange(request, self.settings, self.knowledge, self.now, self.now)
        if exchange is None:
            return None
        result, began = Result(exchange.outcome), self.now
        for _, command in drive(exchange, lambda sent: self._answer(sent, result), self.now, self._sleep):
            if isinstance(command, Reply | Head):
                result.status = getattr(command, "head", command).status
            if isinstance(command, Reply | bytes):
                result.body += getattr(command, "body", command)
            elif isinstance(command, Log):
                self.log.append(command.message)
            result.is_broken |= command is Action.BREAK_STREAM
        result.seconds = self.now - began
        return result

    def _sleep(self, seconds):
        self.now += seconds

    def _answer(self, request, result):
        if request.path.endswith("/api/show"):
            return [Head(200, ()), json.dumps(self.shown).encode(), Signal.UPSTREAM_END]
        result.sent.append(json.loads(request.body))
        headers = {name.decode().lower(): value.decode() for name, value in request.headers}
        answer = self.script(Received("POST", request.target, headers, request.body, 0, None))
        fields = tuple((name.encode(), value.encode()) for name, value in answer.headers.items())
        chunks = [answer.body] if isinstance(answer.body, bytes) else answer.body
        return [Head(answer.status, fields), *chunks, Signal.UPSTREAM_END]


def run(path, body, script, **settings):
    """One request to a proxy that emulates, unless `settings` say otherwise."""
    return OfflineProxy(script, **{"mode": "emulate", **settings}).post(path, body)
