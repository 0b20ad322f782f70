"""Find where a gateway takes a request that its own route turns away: at Chat Completions, or another path.

No wording or status says that a route is missing. It is missing when a request with none of the client's
content fails there, and the same request succeeds elsewhere.
"""

import re
from collections.abc import Callable

from toolemu.exchange.canary import Echo
from toolemu.exchange.learning import learn
from toolemu.exchange.link import Link, Step
from toolemu.exchange.rejections import OUTAGES
from toolemu.exchange.route import ROUTING_FIELDS, Route

type Reach = Callable[[Route], Step[Echo]]

NEVER_PASSING = (401, 404, 405, 501)  # any other failure is tried a second time before it counts
_VERSION = r"/v\d+[a-z]*\d*"
_TWO_VERSIONS = re.compile(rf"{_VERSION}(?:/openai)?/v1$")  # an SDK added /v1 to /api/paas/v4


def other_routes(link: Link, route: Route) -> list[Route]:
    """Where else the request might go, the likeliest first."""
    known = link.knowledge.lessons(route.client_key, link.wall_time)
    if link.knowledge.has_answered(route.key) or not known.keys().isdisjoint(ROUTING_FIELDS):
        return []
    path = route.incoming.base_path
    may_translate = route.client.translation is not None and "upstream_api" not in route.chosen
    api = "chat" if may_translate else route.profile.upstream_api
    options = [(api, "keep")] if may_translate else []
    if "base_path" not in route.chosen and route.client.root_of:  # the /v1 before Chat's route is our guess
        is_guess = api == "chat" and route.client.chat_base(path).endswith("/v1")
        options += [(api, "drop_v1")] if is_guess else []
    elif "base_path" not in route.chosen:
        if path.endswith("/v1/v1"):
            options = [(route.profile.upstream_api, "drop_v1"), (api, "drop_v1")]
        elif _TWO_VERSIONS.search(path):
            options.insert(0, (api, "drop_v1"))
        elif path.endswith("/v1"):  # /api/v1 may be /api to a client that adds nothing itself
            options += [(api, "drop_v1")] if may_translate or path != "/v1" else []
        elif not re.search(_VERSION, path) and "/deployments/" not in path:
            options.append((api, "add_v1"))
    return [route.rerouted(link, upstream_api=api, base_path=base) for api, base in dict.fromkeys(options)]


def search(link: Link, route: Route, reach: Reach) -> Step[Echo]:
    """The echo from the first route that answers, or else the failure at the client's own."""
    own = yield from reach(route)
    if not own.failed or (own.status in route.client.sure_refusals and not route.translated):
        return own
    for other in other_routes(link, route):
        is_another_path = other.profile.base_path != "keep" and not other.translated
        if is_another_path and own.status not in (404, 405, 502):
            continue
        echo = yield from reach(other)
        if echo.failed:
            continue
        if own.status in OUTAGES and not (again := (yield from reach(route))).failed:
            return again
        why = f"a request with no content got HTTP {own.status} at {route.client.suffix}, and an answer here"
        for name in ROUTING_FIELDS:
            if getattr(other.profile, name) != getattr(route.profile, name):
                learn(link, other, name, getattr(other.profile, name), why)
        return echo
    return own
