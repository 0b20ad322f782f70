"""Ask the model, read its reply, ask again if need be, and give the client one reply in its own API."""

from contextlib import suppress
from dataclasses import replace

from toolemu import wire
from toolemu.apis.base import new_id
from toolemu.apis.stream import ReplyReader
from toolemu.core.errors import ApiError
from toolemu.core.events import (
    Branch,
    Call,
    Decoded,
    End,
    Envelope,
    Malformed,
    Passthrough,
    Reasoning,
    Text,
    Usage,
)
from toolemu.core.request import Ask, Turn
from toolemu.exchange.commands import Action, Reply, Signal
from toolemu.exchange.link import Link, Step
from toolemu.exchange.outgoing import Outgoing
from toolemu.exchange.rejections import (
    SYSTEM_ROLE,
    NoRouteError,
    RejectedError,
    concession,
    is_unexplained,
    says_nothing_of_request,
)
from toolemu.exchange.route import Route
from toolemu.exchange.usage import UsageTotals
from toolemu.policy.draft import Draft
from toolemu.policy.review import Reask, Review, Settled
from toolemu.wire import Head

_LINGER_SECONDS = 0.25  # after the last frame, for the body to end so that its connection can be used again


class Conversation:
    def __init__(self, link: Link, route: Route, ask: Ask, mode: str) -> None:
        """`mode` is emulate or repair, or native when only the API is translated."""
        self._link = link
        self._route = route
        self._mode = mode
        # A native JSON mode is the vendor's business.
        self._ask = ask if mode == "emulate" else replace(ask, json=None)
        self._has_one_choice = route.body.get("n") in (None, 1)
        self._outgoing = Outgoing(route, ask, link.settings.tag, emulating=mode == "emulate")
        self._outgoing.conceded = link.knowledge.concessions.get(route.key, link.now) or frozenset()
        if not link.settings.system_role:
            self._outgoing.conceded |= {SYSTEM_ROLE}
        if link.recording:
            link.recording.conceded = self._outgoing.conceded
        self._streaming = route.client.streams(route.body)
        self._encoder = route.client.encoder(ask, route.body, self._streaming, int(link.wall_time))
        self._usage = UsageTotals(route, link.outcome)
        self._headers: wire.Headers = ()
        self._drafts: dict[int, Draft] = {}  # of the present attempt, by choice
        self._draft: Draft
        self._correcting = False  # the client may have seen part of an earlier attempt

    def run(self) -> Step[None]:
        link = self._link
        review = self._review(may_reask=self._mode == "emulate" and self._has_one_choice)
        follow_up: list[Turn] = []
        yield from self._attempt(follow_up)
        while reask := review.judge(self._drafts[0]):
            link.outcome.reasks.append(reask.cause)
            follow_up = follow_up + reask.follow_up
            if not (yield from self._ask_again(reask, follow_up)):
                break
        reviews = {0: review}
        for index in sorted(self._drafts)[1:]:
            reviews[index] = self._review(may_reask=False)
            reviews[index].judge(self._drafts[index])
        link.outcome.doubts = [sign.value for review in reviews.values() for sign in review.signs]
        self._deliver({index: review.settle() for index, review in reviews.items()})

    def _review(self, *, may_reask: bool) -> Review:
        settings = self._link.settings
        return Review(
            self._ask, settings, settings.tag, emulating=self._mode == "emulate", may_reask=may_reask
        )

    def _ask_again(self, reask: Reask, follow_up: list[Turn]) -> Step[bool]:
        self._correcting = self._correcting or not self._drafts[0].is_empty
        try:
            yield from self._attempt(follow_up, reask.model)
        except RejectedError as rejected:
            status = rejected.error.status
            if not self._correcting or status >= 500 or says_nothing_of_request(status):
                raise
            return False  # our own additions were refused, say for their length, so the reply in hand stands
        return True

    def _attempt(self, follow_up: list[Turn], model: str = "") -> Step[None]:
        link = self._link
        head = yield from self._accepted(follow_up, model)
        if not link.outcome.status:
            self._headers = head.headers
            if self._streaming:
                headers = wire.for_new_body(head.headers, self._encoder.content_type)
                link.write_with(self._encoder, Head(200, headers))
        self._drafts = {}
        self._switch_to(0)
        self._usage.next_attempt()
        reader = self._route.reader(head, link)
        try:
            yield from self._read(reader)
        except ApiError as error:
            if self._route.translated:
                error.original = None
            raise
        link.stop_upstream()
        for index, draft in self._drafts.items():
            self._encoder.branch(index)
            self._show(draft.finish())
            link.outcome.malformed += len(draft.malformed)
        link.flush()

    def _accepted(self, follow_up: list[Turn], model: str) -> Step[Head]:
        """Send the request, and again without whatever part of its form the upstream refuses."""
        link, route, outgoing = self._link, self._route, self._outgoing
        known, has_repeated = outgoing.conceded, False
        while True:
            if self._mode == "repair" and not route.translated:
                request = route.request
            else:
                request = route.build_request(
                    outgoing.body(follow_up, model), first=not link.outcome.attempts
                )
            head = yield from link.send(request)
            if head.status < 300:
                break
            rejection = route.rejection((yield from link.read_body(head)), link)
            refused = concession(head.status, link.plain(rejection.reply), outgoing.could_concede)
            if not refused or isinstance(rejection, NoRouteError):
                raise rejection
            if is_unexplained(head.status, link.plain(rejection.reply)) and not has_repeated:
                has_repeated = True  # it is a refusal only if the same request gets it again
            else:
                outgoing.conceded |= {refused}
        if outgoing.conceded != known and not model:
            link.log(f"{route.model[:100]!r} is asked without {', '.join(sorted(outgoing.conceded))}")
            link.knowledge.concessions.put(route.key, outgoing.conceded, link.now + link.settings.verdict_ttl)
        return head

    def _read(self, reader: ReplyReader) -> Step[None]:
        link, timeout = self._link, self._link.settings.timeout
        while (received := (yield)) is not Signal.UPSTREAM_END:
            if not isinstance(received, bytes):
                raise link.broken(received)
            if events := reader.feed(received):  # keep-alives give none, and so buy no time
                link.deadline = link.now + timeout
                self._take(events)
                if self._draft.invented_result and self._has_one_choice:
                    return
            reader.check()
            if reader.done:
                yield from self._linger()
                break
        self._take(reader.finish())

    def _linger(self) -> Step[None]:
        self._link.deadline = self._link.now + _LINGER_SECONDS
        with suppress(TimeoutError):
            while isinstance((yield), bytes):
                pass

    def _take(self, events: list[Decoded]) -> None:
        for event in events:
            if type(event) is Text:
                self._show(self._draft.feed(event.text))
            else:
                self._take_other(event)
        self._link.flush()

    def _take_other(self, event: Decoded) -> None:
        match event:
            case Reasoning():
                self._show([self._draft.think(event)])
            case Passthrough():
                self._draft.has_other_answer |= event.answers
                if event.answers or not self._correcting:
                    self._encoder.passthrough(event)
            case Envelope():
                self._encoder.envelope(event.fields)
                self._encoder.start()
            case Usage():
                self._usage.add(event.fields)
            case End():
                self._draft.end = event
            case Branch():
                self._switch_to(event.index)
            case Call() | Malformed():
                self._draft.add_native(event)

    def _switch_to(self, index: int) -> None:
        tag, parsing = self._link.settings.tag, self._mode != "native"
        for missing in range(len(self._drafts), index + 1):
            self._drafts[missing] = Draft(self._ask, tag, live=not self._holds_prose(), parsing=parsing)
        self._draft = self._drafts[index]
        self._encoder.branch(index)

    def _holds_prose(self) -> bool:
        """Whether even the prose must wait for the verdict."""
        ask = self._ask
        if ask.json and (ask.json.strict or ask.can_call or not self._streaming):
            return True
        return self._correcting or (self._mode == "emulate" and ask.choice.mode == "required")

    def _show(self, events: list[Text | Reasoning]) -> None:
        for event in events:
            if type(event) is Text:
                self._encoder.text(event.text)
            elif isinstance(event, Reasoning) and event.text and not self._correcting:
                self._encoder.reasoning(event)

    def _deliver(self, choices: dict[int, Settled]) -> None:
        link, encoder = self._link, self._encoder
        for index, settled in choices.items():
            encoder.branch(index)
            if settled.text.strip() or (settled.text and not settled.calls):
                encoder.text(settled.text)
            encoder.end([replace(call, id=call.id or new_id()) for call in settled.calls], settled.end)
            link.outcome.dialects += [call.dialect for call in settled.calls]
            link.outcome.repairs += [repair for call in settled.calls for repair in call.repairs]
            link.outcome.withheld += settled.withheld
            link.outcome.unchecked += settled.unchecked
        encoder.close(self._usage.usage())
        if self._streaming:
            link.flush()
            link.commands.append(Action.END_STREAM)
        else:
            link.reply(Reply(Head(200, wire.for_new_body(self._headers)), encoder.whole()))
