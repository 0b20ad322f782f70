"""Ask the model, read its reply, ask again if need be, and give the client one reply in its own API.

`converse` makes the attempts, and streams what is safe to show as it comes. `deliver` sends the rest.
The route's mode is emulate or repair, or native when only the API is translated.
"""

from contextlib import suppress
from dataclasses import replace

from toolemu import wire
from toolemu.apis.base import new_id
from toolemu.apis.fold import FoldedChoice, FoldedReply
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
    Pending,
    Reasoning,
    Refusal,
    Text,
    Usage,
)
from toolemu.core.request import Ask, Turn
from toolemu.exchange import window
from toolemu.exchange.adapt import token_limit
from toolemu.exchange.commands import Reply
from toolemu.exchange.learning import note_round_trip
from toolemu.exchange.limits import give_way_if_large
from toolemu.exchange.link import Link, Step
from toolemu.exchange.lull import Lull
from toolemu.exchange.outgoing import Outgoing
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import Route
from toolemu.exchange.sending import accepted, send
from toolemu.exchange.stored_responses import keep_reply
from toolemu.exchange.usage import UsageTotals
from toolemu.policy.draft import Draft
from toolemu.policy.review import Reask, Review, Settled
from toolemu.wire import Head

_CHARS_AT_A_TIME = 2048  # the parser takes some 15 ms for the hardest text of this length
_LINGER_SECONDS = 0.25  # after the last frame, for the body to end so that its connection can be used again


class Conversation:
    def __init__(self, link: Link, route: Route, ask: Ask, *, holds_all: bool = False) -> None:
        """With `holds_all`, nothing is sent before `deliver`, so that the reply can still be dropped."""
        self._link = link
        self._route = route
        self._mode = route.profile.mode
        # A native JSON mode is the vendor's business.
        self._ask = ask if self._mode == "emulate" else replace(ask, json=None)
        self._has_one_choice = route.has_one_choice
        self._outgoing = Outgoing(route, ask)
        self._streaming = route.client.streams(route.body)
        self._holds_all = holds_all
        as_sent = route.incoming.as_sent or route.body
        self._encoder = route.client.encoder(ask, as_sent, self._streaming, int(link.wall_time))
        self.usage = UsageTotals(route, link.outcome)
        self._headers: wire.Headers = ()
        self._reviews: dict[int, Review] = {}  # by choice
        self._drafts: dict[int, Draft] = {}  # of the present attempt, by choice
        self._draft: Draft
        self._lull = Lull(link.now)
        self._correcting = False  # the client may have seen part of an earlier attempt

    @property
    def has_call(self) -> bool:
        draft = self._drafts[0]
        return bool(draft.calls or draft.malformed or draft.has_other_answer)

    @property
    def reply(self) -> FoldedReply:
        """The last attempt's text and counts."""
        draft = self._drafts[0]
        return FoldedReply([FoldedChoice(draft.prose, was_cut=draft.was_cut)], self.usage.of_last_attempt)

    def converse(self) -> Step[None]:
        link = self._link
        follow_up: list[Turn] = []
        yield from self._attempt(follow_up)
        if self._mode == "emulate":
            yield from window.check_prompt_was_read(
                link, self._route, self._outgoing, self.usage.of_last_attempt
            )
        review = self._reviews[0] = self._review(may_reask=self._mode != "native" and self._has_one_choice)
        while reask := (yield from link.taking_turns(review.judge(self._drafts[0], self._outgoing.turns))):
            link.outcome.reasks.append(reask.cause)
            follow_up = follow_up + reask.follow_up
            if not (yield from self._ask_again(reask, follow_up)):
                break
        self._drafts[0] = review.final_draft
        for index in sorted(self._drafts)[1:]:
            self._reviews[index] = self._review(may_reask=False)
            yield from link.taking_turns(self._reviews[index].judge(self._drafts[index]))

    def _review(self, *, may_reask: bool) -> Review:
        route = self._route
        limit = token_limit(route.body, route.client)
        return Review(self._ask, self._link.settings, route.profile, may_reask=may_reask, token_limit=limit)

    def _ask_again(self, reask: Reask, follow_up: list[Turn]) -> Step[bool]:
        self._correcting = self._correcting or not self._drafts[0].is_empty
        try:
            yield from self._attempt(follow_up, reask.model)
        except RejectedError as rejected:
            is_not_our_doing = not self._correcting or rejected.status >= 500 or rejected.is_about_access
            # Once the agent has compacted its history, there is room for the definition.
            lacks_room = reask.cause == "unseen" and rejected.mentions_overflow
            if (is_not_our_doing or lacks_room) and not reask.is_optional:
                raise
            return False  # our own additions were refused, say for their length, so the reply in hand stands
        except ApiError, TimeoutError:
            if not reask.is_optional:
                raise
            self._link.stop_upstream()
            return False
        return True

    def _attempt(self, follow_up: list[Turn], fallback_model: str = "") -> Step[None]:
        link, route = self._link, self._route
        if fallback_model:
            route = replace(route, profile=route.profile.model_copy(update={"send_as": fallback_model}))
        route, head = yield from accepted(link, route, lambda route: self._send(route, follow_up))
        if not fallback_model:
            self._route = route
        if not link.head_sent:
            self._headers = head.headers
            if not self._holds_all:
                self._begin_stream()
        self._drafts = {}
        self._switch_to(0)
        self.usage.next_attempt()
        try:
            yield from self._read(route.reader(head, link))
        except ApiError as error:
            if route.translated:
                error.original = None
            raise
        link.stop_upstream()
        for index, draft in self._drafts.items():
            self._encoder.branch(index)
            self._show((yield from link.taking_turns(draft.finish())))
            link.outcome.malformed += len(draft.malformed)
        link.flush()

    def _send(self, route: Route, follow_up: list[Turn]) -> Step[Head]:
        link = self._link
        yield from give_way_if_large(link, route)
        if link.recording and route.model == self._route.model:  # a fallback model is no part of it
            link.recording.profile = route.profile
        if self._mode == "repair" and not route.translated and link.is_first_attempt:
            return (yield from send(link, route, route.own_request()))
        body = yield from link.taking_turns(self._outgoing.body(route, follow_up))
        if not follow_up:
            window.refuse_if_known_too_long(link, route, self._outgoing.prompt_chars)
        yield from give_way_if_large(link, route)
        return (yield from send(link, route, route.build_request(body, first=link.is_first_attempt)))

    def _begin_stream(self) -> None:
        if self._streaming:
            headers = wire.for_new_body(self._headers, self._encoder.content_type)
            self._link.write_with(self._encoder, Head(200, headers))

    def _read(self, reader: ReplyReader) -> Step[None]:
        link, timeout = self._link, self._link.settings.timeout
        while (chunk := (yield from link.next_chunk())) is not None:
            if events := reader.feed(chunk):  # keep-alives give none, and so buy no time
                link.allow(timeout)
                yield from self._take(events)
                if self._draft.invented_result and self._has_one_choice:
                    return
            reader.check()
            if reader.done:
                yield from self._linger()
                break
        yield from self._take(reader.finish())

    def _linger(self) -> Step[None]:
        self._link.allow(_LINGER_SECONDS)
        with suppress(TimeoutError, ApiError):
            while (yield from self._link.next_chunk()) is not None:
                pass

    def _take(self, events: list[Decoded]) -> Step[None]:
        for event in events:
            if type(event) is not Text:
                self._take_other(event)
                continue
            self._lull.hold(len(event.text))
            for start in range(0, len(event.text), _CHARS_AT_A_TIME):
                if start:
                    yield from self._link.give_way()
                self._show(self._draft.feed(event.text[start : start + _CHARS_AT_A_TIME]))
        if self._streaming and self._lull.is_long(self._link.now):
            self._encoder.pause()
        self._link.flush()

    def _take_other(self, event: Decoded) -> None:
        match event:
            case Reasoning():
                self._show([self._draft.think(event)])
            case Passthrough():
                self._draft.has_other_answer |= event.answers
                if event.answers or not self._correcting:
                    self._encoder.passthrough(event)
            case Refusal():
                self._draft.has_other_answer = True
                self._encoder.refusal(event.text)
            case Envelope():
                self._encoder.envelope(event.fields)
                self._encoder.start()
            case Usage():
                self.usage.add(event.fields)
            case End():
                self._draft.end = event
            case Branch():
                self._switch_to(event.index)
            case Pending(is_call=True):
                self._lull.hold_call()
            case Call() | Malformed():
                self._draft.add_native(event)

    def _switch_to(self, index: int) -> None:
        profile, parsing = self._route.profile, self._mode != "native"
        for missing in range(len(self._drafts), index + 1):
            self._drafts[missing] = Draft(self._ask, profile, live=not self._holds_prose(), parsing=parsing)
        self._draft = self._drafts[index]
        self._encoder.branch(index)

    def _holds_prose(self) -> bool:
        """Whether even the prose must wait for the verdict."""
        ask = self._ask
        if ask.json and (ask.json.strict or ask.can_call or not self._streaming):
            return True
        return self._correcting or (self._mode != "native" and ask.choice.mode == "required")

    def _show(self, events: list[Text | Reasoning]) -> None:
        for event in events:
            if type(event) is Text:
                self._encoder.text(event.text)
                self._lull.end(self._link.now)
            elif isinstance(event, Reasoning) and event.text and not self._correcting:
                self._encoder.reasoning(event)

    def deliver(self) -> None:
        link, encoder = self._link, self._encoder
        if self._holds_all:
            self._begin_stream()
        link.outcome.doubts = [sign.value for review in self._reviews.values() for sign in review.signs]
        choices = {index: review.settle() for index, review in self._reviews.items()}
        for index, settled in choices.items():
            encoder.branch(index)
            if settled.text.strip() or (settled.text and not settled.calls):
                encoder.text(settled.text)
            encoder.end([replace(call, id=call.id or new_id()) for call in settled.calls], settled.end)
            self._report(settled)
        if self._mode == "emulate" and self._ask.can_call:
            note_round_trip(link, self._route, self._drafts[0], choices[0])
        encoder.close(self.usage.usage())
        keep_reply(link, self._route, encoder)
        if self._streaming:
            link.end_stream()
        else:
            link.reply(Reply(Head(200, wire.for_new_body(self._headers)), encoder.whole()))

    def _report(self, settled: Settled) -> None:
        outcome = self._link.outcome
        outcome.dialects += [call.dialect for call in settled.calls]
        outcome.repairs += [repair for call in settled.calls for repair in call.repairs]
        outcome.withheld += settled.withheld
        outcome.unchecked += settled.unchecked
