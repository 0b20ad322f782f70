"""From an upstream's error to the change of profile that may get the request accepted.

A remedy is only a guess. It is learnt if the request then succeeds.
"""

import re
from dataclasses import dataclass
from typing import Any

from toolemu.apis.base import Api
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.exchange.adapt import has_images, token_limit
from toolemu.exchange.rejections import RejectedError
from toolemu.exchange.route import Route
from toolemu.prompt.on_demand import BYTES_PER_TOKEN

# Options that we add ourselves, and that a request can do without.
_EXTRAS = ("reasoning_effort", "reasoning_content", "stream_options", "parallel_tool_calls")
_USUAL_CAPS = (16384, 8192, 4096, 2048, 1024)  # for an error that names no number
_SMALLEST_CAP = 256
_SMALLEST_TOOL_BUDGET = 1000

_NO_SYSTEM_ROLE = re.compile(
    r"system (?:role|message|prompt|instruction)s? (?:is |are )?"
    r"(?:not (?:supported|allowed|enabled)|unsupported)"
    r"|(?:not support|unsupported role).{0,30}system|only user and assistant roles are supported"
    r"|developer instruction is not enabled",
    re.IGNORECASE,
)
_ABOUT_FORMAT = re.compile(r"format|json|schema|grammar|output_config", re.IGNORECASE)
_ABOUT_LIMIT = re.compile(
    r"max(?:imum)?[_ ]?(?:(?:completion|output|new)[_ ]?)?tokens?|num_predict"
    r"|(?:completion|output)[_ ](?:tokens|length|limit)",
    re.IGNORECASE,
)
_TOO_LOW = re.compile(r"below minimum|greater than `?thinking|budget_tokens", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.-])(?<!HTTP )\d{1,3}(?:,\d{3}(?!\d))+|(?<![\w.-])(?<!HTTP )\d{3,7}(?![\w>-])")
# "maximum context length is 32768 tokens", or "prompt is too long: 40000 tokens > 32768 maximum"
_WINDOW = re.compile(r"(?:context (?:length|window|size|limit)\D{1,12}|tokens > )(\d{4,7})", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(
    r"image|vision|multi-?modal|text.only|must be a string|图片|图像|多模态", re.IGNORECASE
)
_ABOUT_ONE_IMAGE = re.compile(
    r"too (?:large|big|small|many)|exceed|decod|download|corrupt|base64|dimension|image (?:data|format|size)"
    r"|not a valid image|could not process",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Remedy:
    field: str
    value: Any
    is_hunch: bool = False  # the error's wording does not point to it


def remedy_for(rejected: RejectedError, route: Route) -> Remedy | None:
    if rejected.is_about_access or rejected.status == 403:
        return None
    sent = jsonio.object_in(rejected.request.body) or {}
    remedies = (
        _limit(rejected, sent, route.upstream),
        _tool_budget(rejected, route),
        _images(rejected, sent, route.upstream),
        _extra(rejected, sent, route),
        _signature(rejected, route),
        _order_of_roles(rejected, route),
        _system_role(rejected, route),
        _json_format(rejected, sent, route),
    )
    untried = [
        remedy
        for remedy in remedies
        if remedy
        and remedy.field not in route.chosen
        and getattr(route.profile, remedy.field) != remedy.value
    ]
    return min(untried, key=lambda remedy: remedy.is_hunch, default=None)


def _limit(rejected: RejectedError, sent: Json, api: Api) -> Remedy | None:
    asked, message = token_limit(sent, api), rejected.error.message
    if not asked:
        return None
    if rejected.mentions_overflow:  # "maximum context length is 32768 tokens. However, you requested 43000"
        window = _WINDOW.search(message)
        leaves_no_room = window and asked > int(window[1]) // 2
        return Remedy("max_tokens", int(window[1]) // 4) if window and leaves_no_room else None
    if not _ABOUT_LIMIT.search(rejected.text) or _TOO_LOW.search(message):
        return None
    numbers = [int(number.replace(",", "")) for number in _NUMBER.findall(message)]
    caps = [number for number in numbers if _SMALLEST_CAP <= number < asked and number != rejected.status]
    if caps:  # "max_tokens: 32000 > 8192", or "the valid range of max_tokens is [1, 8192]"
        return Remedy("max_tokens", max(caps))
    if "max_tokens" in sent and "max_completion_tokens" in message:  # "Use 'max_completion_tokens' instead."
        return Remedy("max_completion_tokens", True)
    lower = next((cap for cap in _USUAL_CAPS if cap < asked), None)
    return Remedy("max_tokens", lower) if lower else None


def _tool_budget(rejected: RejectedError, route: Route) -> Remedy | None:
    if not rejected.mentions_overflow:
        return None
    named = _WINDOW.search(rejected.error.message)
    window = int(named[1]) if named else 0
    # An agent's own text may leave less than a quarter of the window free.
    budget = smaller_tool_budget(route, window) or smaller_tool_budget(route, window // 2)
    return Remedy("tool_budget", budget, is_hunch=True) if budget else None


def smaller_tool_budget(route: Route, window: int) -> int:
    """A quarter of the window, or 0 if that would save nothing. A window of 0 is unknown."""
    if route.profile.mode != "emulate":
        return 0
    whole = len(jsonio.encode(route.body.get("tools"))) // BYTES_PER_TOKEN
    shown = min(whole, route.profile.tool_budget or whole)
    others = len(route.request.body) // BYTES_PER_TOKEN - whole
    if not window:  # only a guess, so it is made only where the definitions are most of the prompt
        return shown // 2 if shown > max(others, 2 * _SMALLEST_TOOL_BUDGET) else 0
    return window // 4 if shown > window // 4 else 0


def _images(rejected: RejectedError, sent: Json, api: Api) -> Remedy | None:
    message = rejected.error.message
    if not has_images(sent, api) or rejected.mentions_overflow or _ABOUT_ONE_IMAGE.search(message):
        return None
    if _ABOUT_IMAGES.search(message):  # "unknown variant `image_url`, expected `text`"
        return Remedy("images", False)
    return Remedy("images", False, is_hunch=True) if rejected.status in (400, 415, 422) else None


def _extra(rejected: RejectedError, sent: Json, route: Route) -> Remedy | None:
    if "must be passed back" in rejected.text:
        return None
    for name in _EXTRAS:
        is_ours = route.translated or name not in route.body
        is_sent = name in sent or (route.translated and f'"{name}"'.encode() in rejected.request.body)
        if name in rejected.text and is_ours and is_sent and name not in route.profile.omit:
            return Remedy("omit", (*route.profile.omit, name))
    return None


def _signature(rejected: RejectedError, route: Route) -> Remedy | None:
    """Gemini 3 says "Function call is missing a thought_signature"."""
    is_missing = route.translated and "thought_signature" in rejected.text
    return Remedy("sign_calls", True) if is_missing else None


def _order_of_roles(rejected: RejectedError, route: Route) -> Remedy | None:
    is_refused = route.translated and "role 'user' after role 'tool'" in rejected.error.message
    return Remedy("user_after_tool", False) if is_refused else None


def _system_role(rejected: RejectedError, route: Route) -> Remedy | None:
    if route.profile.mode != "emulate":
        return None
    if _NO_SYSTEM_ROLE.search(rejected.error.message):
        return Remedy("system_role", False)
    # A chat template that raises an error on the role gives no more than this.
    return Remedy("system_role", False, is_hunch=True) if rejected.is_unexplained else None


def _json_format(rejected: RejectedError, sent: Json, route: Route) -> Remedy | None:
    if (
        route.profile.mode != "emulate"
        or rejected.mentions_overflow
        or route.upstream.drop_json_format(sent) == sent
    ):
        return None
    if _ABOUT_FORMAT.search(rejected.text):
        return Remedy("json_format", False)
    return Remedy("json_format", False, is_hunch=True) if rejected.status in (400, 422) else None
