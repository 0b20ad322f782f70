"""Read a request within the stated limits. Each refusal names its limit."""

from toolemu import wire
from toolemu.core import errors, jsonio
from toolemu.core.errors import ApiError
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask
from toolemu.exchange.link import Link, Step
from toolemu.exchange.route import Route
from toolemu.settings import Settings
from toolemu.wire import Request, inflate

MAX_NESTING = 200
_LARGE_BYTES = 1 << 18


def request_too_large(settings: Settings) -> ApiError:
    return errors.too_large(413, "The request's size", settings.max_request_bytes, "max_request_bytes")


def _too_deep() -> ApiError:
    return ApiError(400, "too_deep", f"The request is past the limit of {MAX_NESTING} levels of nesting.")


def body_of(request: Request, settings: Settings) -> Json | None:
    """None when the body is no JSON object, and so is for the upstream to judge."""
    limit = settings.max_request_bytes
    try:
        content = inflate.decompress(request.body, wire.content_encoding(request.headers), limit)
    except inflate.CorruptError as error:
        raise ApiError(400, "invalid_request", f"The request's body cannot be read: {error}.") from error
    if len(content) > limit:
        raise request_too_large(settings)
    try:
        body = jsonio.loads(content)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        if b'"tools"' not in content:
            return None
        raise ApiError(400, "invalid_request", f"The request's body is not valid JSON: {error}.") from error
    return body if isinstance(body, dict) else None


def give_way_if_large(link: Link, route: Route) -> Step[None]:
    """Between two passes over a long history, so that together they do not stall the other streams."""
    if len(route.request.body) > _LARGE_BYTES:
        yield from link.give_way()


def ask_of(route: Route, settings: Settings) -> Ask:
    if jsonio.is_deeper_than(route.body, MAX_NESTING):
        raise _too_deep()
    ask = route.client.read(route.body)
    if len(ask.tools) > settings.max_tools:
        raise errors.too_large(400, "The number of 'tools'", settings.max_tools, "max_tools", "tools")
    limit = settings.max_tool_bytes
    may_pass_limit = len(route.request.body) > limit or wire.content_encoding(route.request.headers)
    if may_pass_limit and _size_of_tools(ask) > limit:
        raise errors.too_large(400, "The size of 'tools'", limit, "max_tool_bytes", "tools")
    return ask


def _size_of_tools(ask: Ask) -> int:
    return len(jsonio.encode([[tool.name, tool.description, tool.schema] for tool in ask.tools]))
