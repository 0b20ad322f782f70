"""An upstream would end the reply at a stop string even inside a call, so we look for them in its place."""

from dataclasses import replace

from toolemu.apis.fields import expect, optional
from toolemu.core import jsonio
from toolemu.core.errors import bad_request
from toolemu.core.request import Ask
from toolemu.exchange.route import Route

_MAX_STRINGS, _MAX_CHARS = 64, 256


def take_over_stop_strings(route: Route, ask: Ask) -> tuple[Route, Ask]:
    api, body = route.client, route.body
    if api.options_field:
        optional(body.get(api.options_field), dict, api.options_field)
    options = api.options_in(body)
    given = options.get(api.stop_field)
    if not given:
        return route, ask
    listed = [given] if isinstance(given, str) else expect(given, list, api.stop_field)
    strings = tuple(filter(None, (expect(each, str, api.stop_field) for each in listed)))
    if len(strings) > _MAX_STRINGS or any(len(each) > _MAX_CHARS for each in strings):
        raise bad_request(
            api.stop_field, f"expected at most {_MAX_STRINGS} strings of {_MAX_CHARS} characters"
        )
    body = api.with_options(body, jsonio.without(options, api.stop_field))
    return route.rewritten(body), replace(ask, stop=strings)
