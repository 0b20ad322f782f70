"""Keep the system prompt of an Ollama model's Modelfile.

Ollama uses it only for a request that does not begin with a system message, and the tools go in one. So it
is asked for and added. It is asked for each time, as `ollama create` may change it at any moment.
"""

from contextlib import suppress
from dataclasses import replace

from toolemu.apis import CHAT, OLLAMA
from toolemu.apis.ollama.listing import SHOW
from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Prose, Turn
from toolemu.exchange.knowledge import Fact
from toolemu.exchange.learning import lesson_of
from toolemu.exchange.link import Link, Step
from toolemu.exchange.model_list import fetch
from toolemu.exchange.route import Route


def with_own_system(link: Link, route: Route, ask: Ask) -> Step[tuple[Route, Ask]]:
    adds_system = route.profile.mode == "emulate" and route.profile.system_role and (ask.can_call or ask.json)
    has_system = any(turn.role == "system" for turn in ask.turns[:1])
    if not adds_system or has_system or not _is_ollama(link, route):
        return route, ask
    root = route.base_path if route.upstream is OLLAMA else route.base_path.removesuffix("/v1")
    request = route.build_request({"model": route.model})
    request = replace(request, target=f"{root}{SHOW}?{request.query}".removesuffix("?"))
    shown: Json = {}
    with suppress(ApiError, TimeoutError):
        _, shown = yield from fetch(link, request, until=link.now + link.settings.probe_timeout)
    if not shown:  # this keeps it too, but Ollama drops the first user turn when the context is full
        return route.trying(system_role=False), ask
    return route, replace(ask, turns=[Turn("system", [Prose(str(shown.get("system") or ""))]), *ask.turns])


def _is_ollama(link: Link, route: Route) -> bool:
    """Behind its Chat route, it is known by its usual port or from the probe."""
    if route.upstream is not CHAT:
        return route.upstream is OLLAMA
    return route.request.origin.endswith(":11434") or lesson_of(link, route, Fact.IS_OLLAMA) is not None
