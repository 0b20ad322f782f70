"""The proxy's own first contact with an endpoint, made with no proxy."""

import time
from collections.abc import Iterable

from toolemu.core.jsonio import Json
from toolemu.exchange import open_exchange
from toolemu.exchange.commands import Broken, Input, Signal
from toolemu.exchange.knowledge import Key, Knowledge, Lesson
from toolemu.exchange.offline import drive
from toolemu.lab.client import Endpoint, RequestFailed
from toolemu.lab.probe.subject import Subject
from toolemu.settings import Settings
from toolemu.wire import Head, Request

_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
SAMPLE: Json = {
    "messages": [{"role": "user", "content": "What is the weather in Lisbon?"}],
    "tools": [{"type": "function", "function": {"name": "get_weather", "parameters": _SCHEMA}}],
}


def first_contact(subject: Subject, settings: Settings) -> dict[Key, dict[str, Lesson]]:
    """What a proxy that knows nothing learns from one small request with a tool."""
    knowledge = Knowledge()
    request = subject.endpoint.as_request(subject.fields | SAMPLE)
    exchange = open_exchange(request, settings, knowledge, 0, time.time())
    assert exchange
    for _ in drive(exchange, lambda sent: answer_from(subject.endpoint, sent), sleep=time.sleep):
        pass
    return knowledge.take_changes()


def answer_from(endpoint: Endpoint, request: Request) -> Iterable[Input]:
    try:
        response = endpoint.post_to(request.target, request.body)
    except RequestFailed as failure:
        return [Broken(str(failure))]
    headers = tuple(
        (name, value) for name, value in response.headers.raw if name.lower() != b"content-encoding"
    )
    return [Head(response.status_code, headers), response.content, Signal.UPSTREAM_END]
