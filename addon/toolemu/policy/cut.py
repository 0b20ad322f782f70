"""A reply that a limit cut off in a call.

Half a call is neither delivered nor shown, and nothing is ever joined to it. The model may be asked for
a smaller call, which it writes from the start.
"""

import re

from toolemu.core import tags
from toolemu.core.events import End, Malformed, Parsed, Text
from toolemu.parse import begins_with_opener
from toolemu.parse.values import CUT_OFF

# A smaller limit leaves no room for a useful part, and a client that sets one wants a cheap reply.
_MIN_TOKENS_FOR_PARTS = 256
_MIN_CHARS_FOR_PARTS = 200  # half of a shorter reply holds little but a call's markup
# Not a filter or a full context, which a longer prompt would only meet again.
_OUTPUT_LIMITS = ("length", "max_tokens", "max_output_tokens")
_NAMED_OBJECT = re.compile(r'\[?\{\s*"name"\s*:\s*"[^"]*"')


def may_fit_in_parts(end: End | None, token_limit: int, reply_chars: int) -> bool:
    """`token_limit` is the client's. If that is 0, only the reply shows how much the server allows."""
    is_tiny = token_limit < _MIN_TOKENS_FOR_PARTS if token_limit else reply_chars < _MIN_CHARS_FOR_PARTS
    return end is not None and end.reason.lower() in _OUTPUT_LIMITS and not is_tiny


def with_half_call(last_events: list[Parsed], tag: str) -> list[Parsed]:
    """What the parser held until the cut. It gives up as text a call that had barely begun."""
    return [
        Malformed(event.text, CUT_OFF, "") if isinstance(event, Text) and _began_call(event, tag) else event
        for event in last_events
    ]


def _began_call(held: Text, tag: str) -> bool:
    """As in `<function_ca`, `<tool_call><function=wri`, or `{"name": "write", "argu`."""
    text = held.text.lstrip()
    is_half_opener = len(text) > 1 and tags.opening(tag).startswith(text)
    return is_half_opener or begins_with_opener(text, tag) or bool(_NAMED_OBJECT.match(text))
