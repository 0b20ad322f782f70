"""The life of a model request: choose its route and its mode, and serve it that way."""

from dataclasses import replace

from toolemu import wire
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.request import Ask, Choice
from toolemu.exchange.canary import probe
from toolemu.exchange.commands import Reply
from toolemu.exchange.conversation import Conversation
from toolemu.exchange.limits import ask_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.outgoing import Outgoing
from toolemu.exchange.rejections import NoRouteError, RejectedError, says_nothing_of_request
from toolemu.exchange.relay import relay
from toolemu.exchange.route import Route
from toolemu.policy.loop_guard import rounds_since_user
from toolemu.wire import Head

_BYTES_PER_TOKEN = 4


class _ProbeFoundNoRouteError(Exception):
    pass


def serve(link: Link, route: Route) -> Step[None]:
    wanted, chat_only = link.settings.upstream_api, link.knowledge.chat_only
    if not route.client.translation or wanted == "same":
        return (yield from _serve_on(link, route))
    if wanted == "chat" or chat_only.get(route.key, link.now):
        return (yield from _serve_on(link, route.via_chat()))
    try:
        return (yield from _serve_on(link, route, may_leave=True))
    except (NoRouteError, _ProbeFoundNoRouteError):
        if link.outcome.status:
            raise
    # A server may have Messages and lack only count_tokens, so that proves nothing.
    if not route.only_counts:
        chat_only.put(route.key, True, link.now + link.settings.verdict_ttl)
        link.log(f"{route.request.origin} has no {route.client.suffix}: translating to Chat")
    try:
        yield from _serve_on(link, route.via_chat())
    except RejectedError as rejected:
        if rejected.error.status == 404:  # no Chat either: more likely a wrong URL or model
            chat_only.put(route.key, False, link.now)
        raise


def _serve_on(link: Link, route: Route, *, may_leave: bool = False) -> Step[None]:
    link.outcome.translated = route.translated
    mode = link.settings.mode_for(route.model)
    if not route.client.needs_emulation(route.body):
        mode = "native"
    if mode != "auto":
        return (yield from _serve_as(mode, link, route))
    known = link.knowledge.verdicts.get(route.key, link.now)
    verdict = known or (yield from probe(link, route))
    if verdict.support == "no route" and may_leave:
        raise _ProbeFoundNoRouteError
    try:
        yield from _serve_as("emulate" if verdict.needs_emulation else "native", link, route)
    except RejectedError as rejected:
        if not known or known.needs_emulation:
            raise
        yield from _reconsider(link, route, rejected)


def is_known_native(link: Link, route: Route) -> bool:
    settings = link.settings
    if not route.model or settings.mode_for(route.model) != "auto" or settings.upstream_api == "chat":
        return False
    verdict = link.knowledge.verdicts.get(route.key, link.now)
    return verdict is not None and verdict.support == "native"


def serve_native(link: Link, unparsed: Route) -> Step[None]:
    """`unparsed` has only the model. The rest of the body is not even parsed, unless it is rejected."""
    link.outcome.model = unparsed.model
    try:
        yield from relay(link, unparsed, unparsed.request)
    except RejectedError as rejected:
        api, body = unparsed.client, jsonio.object_in(unparsed.request.body) or {}
        if not (api.recognises(body) and api.needs_emulation(body)):
            raise
        yield from _reconsider(link, replace(unparsed, body=body), rejected)


def _reconsider(link: Link, route: Route, rejected: RejectedError) -> Step[None]:
    """An endpoint that was native has answered with an error, and may have started to refuse tools."""
    if (
        link.outcome.status
        or isinstance(rejected, NoRouteError)
        or says_nothing_of_request(rejected.error.status)
    ):
        raise rejected
    if not (yield from probe(link, route)).needs_emulation:
        raise rejected
    yield from _serve_as("emulate", link, route)


def _serve_as(mode: str, link: Link, route: Route) -> Step[None]:
    link.outcome.mode = mode
    if not route.translated and (mode == "native" or (mode == "repair" and route.only_counts)):
        return (yield from relay(link, route, route.request))
    ask = ask_of(route, link.settings)
    if mode == "refuse":
        if ask.tools or ask.hosted:
            message = f"The model {route.model!r} does not support tools (toolemu_models)."
            raise ApiError(400, "tools_unsupported", message, param="tools")
        return (yield from _serve_as("native", link, route))
    if ask.hosted and (mode == "emulate" or route.translated):
        link.log(f"left out hosted tools: {', '.join(sorted({repr(kind[:40]) for kind in ask.hosted}))}")
    if mode == "emulate" and 0 < link.settings.max_rounds <= len(rounds_since_user(ask.turns)):
        ask = replace(ask, choice=Choice("none"))
    if route.only_counts:
        return (yield from _count_tokens(link, route, ask))
    yield from Conversation(link, route, ask, mode).run()


def _count_tokens(link: Link, route: Route, ask: Ask) -> Step[None]:
    body = Outgoing(route, ask, link.settings.tag, emulating=link.outcome.mode == "emulate").body([])
    if not route.translated:
        return (yield from relay(link, route, route.build_request(body, first=True, counting=True)))
    # Chat Completions cannot count without generating, so this is an estimate.
    count = {"input_tokens": len(jsonio.encode(body)) // _BYTES_PER_TOKEN}
    link.reply(Reply(Head(200, wire.for_new_body(())), jsonio.encode(count)))
