"""Fit a request's body to its profile: the model's name, its token limit, its images and its options."""

from toolemu.apis.base import Api
from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.profile import Profile


def needs_adapting(profile: Profile) -> bool:
    changes = (profile.send_as, profile.max_tokens, profile.max_completion_tokens, profile.omit)
    return any(changes) or not profile.images


def adapted(body: Json, api: Api, profile: Profile) -> Json:
    body = jsonio.without(body, *profile.omit)
    if profile.send_as:
        body["model"] = profile.send_as
    if 0 < profile.max_tokens < token_limit(body, api):
        body = with_token_limit(body, api, profile.max_tokens)
    if profile.max_completion_tokens and "max_completion_tokens" in api.limit_fields and "max_tokens" in body:
        body = {"max_completion_tokens": body["max_tokens"], **jsonio.without(body, "max_tokens")}
    return body if profile.images else _without_images(body, api)


def token_limit(body: Json, api: Api) -> int:
    """The most output tokens that a request asks for. 0 if it does not say."""
    limits = map(api.options_in(body).get, api.limit_fields)
    return max((limit for limit in limits if isinstance(limit, int)), default=0)


def with_token_limit(body: Json, api: Api, limit: int) -> Json:
    """Under the name that the request has for it, as vendors refuse each other's."""
    options = api.options_in(body)
    names = [name for name in api.limit_fields if options.get(name) is not None] or api.limit_fields[:1]
    options = {**options, **dict.fromkeys(names, limit)}
    thinking = options.get("thinking")
    if isinstance(thinking, dict) and isinstance(thinking.get("budget_tokens"), int):  # it must stay below
        options["thinking"] = {**thinking, "budget_tokens": min(thinking["budget_tokens"], limit // 2)}
    return api.with_options(body, options)


def has_images(body: Json, api: Api) -> bool:
    return _without_images(body, api) != body


def _without_images(body: Json, api: Api) -> Json:
    history = body.get(api.history_field)
    if not isinstance(history, list):
        return body
    edited = [api.text_only(message) if isinstance(message, dict) else message for message in history]
    return {**body, api.history_field: edited}
