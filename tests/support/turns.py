"""One Chat request, played against a scripted model that gives its replies in order."""

import json

from tests.support.clients import REQUEST
from tests.support.offline import run
from tests.support.replies import text_answer
from toolemu.apis import APIS
from toolemu.apis.fold import fold_body


def played(*replies, settings=None, **fields):
    """A reply is text, an Answer, or a function of the request. The last one repeats."""
    left = list(replies)

    def script(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        reply = reply(request) if callable(reply) else reply
        return text_answer(request, reply) if isinstance(reply, str) else reply

    return run("/v1/chat/completions", {**REQUEST, **fields}, script, **(settings or {}))


def calls_in(result, api="chat"):
    return [(call.name, json.loads(call.arguments)) for call in fold_body(APIS[api], result.body).first.calls]


def text_in(result):
    return fold_body(APIS["chat"], result.body).first.text
