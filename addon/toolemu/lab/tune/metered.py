"""A gateway as a client sees it through toolemu, with no proxy, and with a cap on what it bills."""

import time
from collections.abc import Iterable
from dataclasses import replace

import httpx2

from toolemu.apis import CHAT
from toolemu.exchange import open_exchange
from toolemu.exchange.commands import Input, Reply
from toolemu.exchange.knowledge import Knowledge
from toolemu.exchange.link import Link
from toolemu.exchange.offline import drive
from toolemu.exchange.outcome import Outcome
from toolemu.exchange.route import Incoming, Route
from toolemu.lab.client import Endpoint, EndpointError
from toolemu.lab.probe.contact import answer_from
from toolemu.settings import Settings
from toolemu.wire import Head, Request


class Metered(Endpoint):
    """Probes and re-asks count too. A request that meets a rate limit does not, as it is not billed."""

    def __init__(self, url: str, key: str | None, settings: Settings, knowledge: Knowledge, cap: int) -> None:
        super().__init__(url, key)
        self.billed = 0
        self.ran_out = False
        self._gateway = Endpoint(url, key)
        self._settings = settings
        self._knowledge = knowledge
        self._cap = cap

    def route_for(self, model: str) -> Route:
        """With all that has been learnt so far."""
        link = Link(self._settings, self._knowledge, Outcome(CHAT.name, model), 0, time.time())
        return Route.of(Incoming(self.as_request({"model": model}), CHAT), link)

    def post_to(self, target: str, body: bytes) -> httpx2.Response:
        request = replace(self.as_request({}), target=target, body=body)
        exchange = open_exchange(request, self._settings, self._knowledge, 0, time.time())
        assert exchange
        status, content = 502, bytearray()
        for _, command in drive(exchange, self._answer, sleep=time.sleep):
            match command:
                case Reply():
                    status = command.head.status
                    content += command.body
                case Head():
                    status = command.status
                case bytes():
                    content += command
        return httpx2.Response(status, content=bytes(content))

    def _answer(self, request: Request) -> Iterable[Input]:
        if self.billed >= self._cap:
            self.ran_out = True
            raise EndpointError(f"not finished in {self._cap} requests")
        first, *rest = answer_from(self._gateway, request)
        if not (isinstance(first, Head) and first.status == 429):
            self.billed += 1
        return [first, *rest]
