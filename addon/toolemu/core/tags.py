"""The tags that the model is told to use.

A tag is a name, such as `function_call`, which is written in angle brackets. For a gateway that removes
anything in those, it is a name in square ones, such as `[action_call]`.
"""

from functools import lru_cache

DEFAULT_TAG = "function_call"
TAG_PATTERN = r"^(?:[A-Za-z][A-Za-z0-9_-]{0,39}|\[[A-Za-z][A-Za-z0-9_-]{0,39}\])$"


def is_square(tag: str) -> bool:
    return tag.startswith("[")


def name_of(tag: str) -> str:
    return tag.strip("[]")


def renamed(tag: str, name: str) -> str:
    """Another name, in the same kind of brackets."""
    return f"[{name}]" if is_square(tag) else name


def opening(tag: str, attributes: str = "") -> str:
    return f"{tag[:-1]}{attributes}]" if is_square(tag) else f"<{tag}{attributes}>"


@lru_cache  # each past call and result needs it
def closing(tag: str) -> str:
    return opening(renamed(tag, f"/{name_of(tag)}"))


@lru_cache
def result_tag(call_tag: str) -> str:
    return renamed(call_tag, name_of(call_tag).removesuffix("_call") + "_result")


def result_start(call_tag: str) -> str:
    """How a result's opening tag begins, whatever attributes follow."""
    return opening(result_tag(call_tag))[:-1]
