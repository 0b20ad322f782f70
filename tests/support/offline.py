"""Drive an exchange with no proxy and no socket."""

import json
from types import SimpleNamespace

from toolemu.exchange import open_exchange
from toolemu.exchange.commands import Reply, Signal
from toolemu.exchange.knowledge import Knowledge
from toolemu.lab.gateway import Received
from toolemu.settings import Settings
from toolemu.wire import Head, Request


def exchange_for(path, body, **settings):
    request = Request("POST", "http://gateway.invalid:80", path, (), json.dumps(body).encode())
    return open_exchange(request, Settings(**{"mode": "emulate", **settings}), Knowledge(), 0, 0)


def run(path, body, script, **settings):
    """`script` is a function from a request to an Answer. None when the request passes untouched."""
    exchange = exchange_for(path, body, **settings)
    if exchange is None:
        return None
    result = SimpleNamespace(sent=[], body=b"", outcome=exchange.outcome)
    inputs = [Signal.START]
    while not exchange.finished:
        for command in exchange.handle(inputs.pop(0), 0):
            if isinstance(command, Request):
                result.sent.append(json.loads(command.body))
                answer = script(Received("POST", command.target, {}, command.body, 0, None))
                chunks = [answer.body] if isinstance(answer.body, bytes) else answer.body
                inputs = [Head(answer.status, ()), *chunks, Signal.UPSTREAM_END]
            elif isinstance(command, Reply | bytes):
                result.body += getattr(command, "body", command)
    return result
