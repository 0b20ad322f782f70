"""Check a value against a JSON Schema that a client wrote, which may be sloppy or hostile.

No schema can make this fetch a URL, read a file, or hold the event loop for long. What cannot
be evaluated within those bounds is left unchecked, and counted.
"""

import math
import time
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from toolemu.core import jsonio
from toolemu.core.jsonio import Json

BUDGET_SECONDS = 0.25  # of CPU, for all the values of one reply
_PATTERN_SECONDS = 0.05
_MAX_PROBLEMS = 3
_MAX_PROBLEM_CHARS = 300
_COUNTED_REPEAT = regex.compile(r"\{(\d+)")
_MAX_PATTERN_CHARS = 10_000
_MAX_UNROLLED = 100_000  # the regex package writes out each counted repeat as it compiles
_BY_NAME = ("properties", "$defs", "definitions", "dependentSchemas")
_DATA = ("enum", "const")
_UNUSED = ("$schema", "default", "examples")

type Keyword = Callable[[Any, Any, Any, Json], Iterator[ValidationError] | None]


class _OutOfTimeError(Exception):
    pass


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    if not isinstance(value, str):
        return
    counts = [max(int(count), 1) for count in _COUNTED_REPEAT.findall(pattern)]
    may_nest = "){" in pattern
    if len(pattern) > _MAX_PATTERN_CHARS or (math.prod(counts) if may_nest else sum(counts)) > _MAX_UNROLLED:
        raise OverflowError("the pattern is too large to compile")
    if not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _multiple_of(validator: Any, step: float, value: Any, schema: Json) -> Iterator[ValidationError]:
    # In binary floating point, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(Decimal(str(value))) % Fraction(Decimal(str(step))):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Json) -> Iterator[ValidationError]:
    # The library compares every pair of objects.
    if wanted and isinstance(value, list) and len({jsonio.canonical(item) for item in value}) < len(value):
        yield ValidationError("the items are not unique")


class _Run:
    """The state of the one check in progress, which the library gives its keywords no way to share."""

    deadline = 0.0
    skipped = False


def _within_bounds(keyword: Keyword) -> Keyword:
    def check(validator: Any, rule: Any, value: Any, schema: Json) -> Iterator[ValidationError]:
        if time.thread_time() > _Run.deadline:
            raise _OutOfTimeError
        try:
            if "patternProperties" in schema or "$schema" in schema:
                raise LookupError("a $ref led to a part that is not guarded")
            yield from keyword(validator, rule, value, schema) or ()
        except (_OutOfTimeError, RecursionError):
            raise
        except Exception:  # a bad rule raises whatever it runs into, and the others can still be checked
            _Run.skipped = True

    return check


_KEYWORDS: dict[str, Any] = {
    **Draft202012Validator.VALIDATORS,
    "pattern": _pattern,
    "multipleOf": _multiple_of,
    "uniqueItems": _unique_items,
}
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _within_bounds(keyword) for name, keyword in _KEYWORDS.items()}
)
_NO_REMOTES: Registry[Any] = Registry()


def _guarded(schema: Any) -> Any:
    """A copy without the two ways to the unbounded `re` module, and with older drafts' habits mended."""
    if isinstance(schema, list):
        return [_guarded(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy: Json = {}
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            copy[key] = {name: _guarded(inner) for name, inner in value.items()}
        elif key in _DATA or (key not in _UNUSED and not isinstance(value, dict | list)):
            copy[key] = value
        elif key not in _UNUSED:
            copy[key] = _guarded(value)
    if copy.pop("patternProperties", None):
        copy["additionalProperties"] = True
    if not isinstance(copy.get("required", []), list):
        del copy["required"]
    if isinstance(copy.get("items"), list):
        copy["prefixItems"] = copy.pop("items")
    for bound in ("exclusiveMinimum", "exclusiveMaximum"):
        if isinstance(copy.get(bound), bool):
            del copy[bound]
    if copy.pop("nullable", None) is True:
        return {"anyOf": [copy, {"type": "null"}]}
    return copy


class Checker:
    """Checks the values of one reply, which share one budget of time."""

    def __init__(self) -> None:
        self.unchecked = 0  # values that could not be checked in full
        self._seconds_left = BUDGET_SECONDS

    def problems(self, text: str, schema: Json) -> str:
        """What is wrong with this JSON, in words for the model. Empty when nothing is."""
        began, found = time.thread_time(), []
        _Run.deadline, _Run.skipped = began + self._seconds_left, False
        try:
            validator = _Validator(_guarded(schema), registry=_NO_REMOTES)
            for error in islice(validator.iter_errors(jsonio.loads(text)), _MAX_PROBLEMS):
                found.append(_describe(best_match([error])))
        except Exception:
            _Run.skipped = True
        self._seconds_left -= time.thread_time() - began
        self.unchecked += _Run.skipped
        return "; ".join(found)


def _describe(error: ValidationError) -> str:
    message = error.message
    if len(message) > _MAX_PROBLEM_CHARS:  # it quotes the whole value, and ends with the fault
        message = f"{message[: _MAX_PROBLEM_CHARS // 3]} … {message[-_MAX_PROBLEM_CHARS // 2 :]}"
    return f"at {error.json_path[:_MAX_PROBLEM_CHARS]}: {message}" if error.absolute_path else message
