"""The `jsonschema` library's validator, for a prepared schema, with a third answer: a rule may be undecided.

A keyword yields what it finds, and the library adds the path. A finding is one of these:

- a plain ValidationError: the value breaks the rule, whatever the undecided rules would say;
- Skipped: the rule is invalid or too slow, so the value may or may not keep it;
- Assumed: the rule is a `format`, which is never enforced.

To count an undecided rule as kept would refuse sound values under `not` and `oneOf`. So each keyword
that acts on whether a subschema holds is written here. So is each that would reach the unbounded `re`.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from toolemu.core import jsonio
from toolemu.core.jsonio import Json
from toolemu.policy.schema.patterns import matches
from toolemu.policy.schema.prepare import Reference

MAX_FAULTS = 3

type Findings = Iterator[ValidationError]
type Keyword = Callable[[Any, Any, Any, Json], Findings | None]


class Undecided(ValidationError):
    pass


class Skipped(Undecided):
    pass


class Assumed(Undecided):
    pass


class OutOfTimeError(Exception):
    pass


@dataclass(slots=True)
class _Run:
    deadline: float  # in this thread's CPU time
    followed: dict[tuple[int, int], list[ValidationError]] = field(default_factory=dict)


_run: ContextVar[_Run] = ContextVar("run")  # the library gives its keywords no way to share state


def findings(value: Any, schema: Any, deadline: float) -> list[ValidationError]:
    """The first faults, or else the gravest undecided rule, or else nothing."""
    token = _run.set(_Run(deadline))
    try:
        return _gravest(_Validator(schema).iter_errors(value), MAX_FAULTS)
    finally:
        _run.reset(token)


def _gravest(found: Iterable[ValidationError], limit: int = 1) -> list[ValidationError]:
    faults: list[ValidationError] = []
    undecided: list[ValidationError] = []
    try:
        for finding in found:
            if not isinstance(finding, Undecided):
                faults.append(finding)
                if len(faults) == limit:
                    break
            elif not undecided or isinstance(finding, Skipped):
                undecided = [finding]
    except OutOfTimeError:
        if not faults:
            raise
    return faults or undecided


@dataclass(slots=True)
class _Tally:
    """How several tries came out: a value against each alternative, or each item against one schema."""

    kept: int = 0
    undecided: list[ValidationError] = field(default_factory=list)
    faults: list[ValidationError] = field(default_factory=list)

    def add(self, found: Findings) -> None:
        gravest = _gravest(found)
        if not gravest:
            self.kept += 1
        elif isinstance(gravest[0], Undecided):
            self.undecided += gravest
        else:
            self.faults += gravest

    @property
    def may_be_kept(self) -> int:
        return self.kept + len(self.undecided)

    def nearest_miss(self) -> ValidationError:
        """The fault of the alternative that the value got furthest into, which the model likely meant."""
        return max(self.faults, key=lambda fault: (len(fault.path), fault.validator != "type"))


def _tried(validator: Any, value: Any, schemas: Iterable[Any]) -> _Tally:
    tally = _Tally()
    for schema in schemas:
        tally.add(validator.descend(value, schema))
    return tally


def _any_of(validator: Any, alternatives: list[Any], value: Any, schema: Json) -> Findings:
    tally = _Tally()
    for alternative in alternatives:
        tally.add(validator.descend(value, alternative))
        if tally.kept:
            return
    if not tally.undecided:
        yield tally.nearest_miss()
    elif all(isinstance(finding, Skipped) for finding in tally.undecided):
        yield tally.undecided[0]
    else:
        yield Assumed("")


def _one_of(validator: Any, alternatives: list[Any], value: Any, schema: Json) -> Findings:
    tally = _tried(validator, value, alternatives)
    if tally.kept > 1:
        yield ValidationError(f"{value!r} fits more than one alternative of oneOf")
    elif tally.may_be_kept:
        yield from tally.undecided
    else:
        yield tally.nearest_miss()


def _not(validator: Any, forbidden: Any, value: Any, schema: Json) -> Findings:
    tally = _tried(validator, value, [forbidden])
    if tally.kept:
        yield ValidationError(f"{value!r} should not be valid under {forbidden!r}")
    yield from tally.undecided


def _if(validator: Any, condition: Any, value: Any, schema: Json) -> Findings:
    tally = _tried(validator, value, [condition])
    then, otherwise = schema.get("then", True), schema.get("else", True)
    if tally.undecided:
        yield from tally.undecided
        yield from _any_of(validator, [then, otherwise], value, schema)
    else:
        yield from validator.descend(value, then if tally.kept else otherwise)


def _contains(validator: Any, wanted: Any, value: Any, schema: Json) -> Findings:
    if not isinstance(value, list):
        return
    tally = _Tally()
    for item in value:
        tally.add(validator.descend(item, wanted))
    least, most = schema.get("minContains", 1), schema.get("maxContains", len(value))
    if tally.may_be_kept < least:
        yield ValidationError(f"at least {least} of the items must match {wanted!r}")
    elif tally.kept > most:
        yield ValidationError(f"at most {most} of the items may match {wanted!r}")
    elif tally.kept < least or tally.may_be_kept > most:
        yield from tally.undecided


def _ref(validator: Any, reference: Reference, value: Any, schema: Json) -> Findings:
    """Each value meets each target once. Otherwise a recursive `anyOf` costs a power of its depth."""
    followed, key = _run.get().followed, (id(reference.target), id(value))
    if key not in followed:
        followed[key] = [Skipped("")]  # what a reference that leads back to itself will find
        followed[key] = _gravest(validator.descend(value, reference.target), MAX_FAULTS)
    for finding in followed[key]:  # a copy, as the library adds to its path
        yield type(finding)(finding.message, validator=finding.validator, path=finding.path)


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Findings:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, by_pattern: Json, value: Any, schema: Json) -> Findings:
    for name in value if isinstance(value, dict) else ():
        for pattern, inner in by_pattern.items():
            if _matches(pattern, name):
                yield from validator.descend(value[name], inner, path=name)


def _is_declared(name: str, schema: Json) -> bool:
    patterns = schema.get("patternProperties", ())
    return name in schema.get("properties", ()) or any(_matches(pattern, name) for pattern in patterns)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Json) -> Findings:
    if isinstance(value, dict) and rule is not True:
        yield from _others(validator, rule, value, [name for name in value if not _is_declared(name, schema)])


def _unevaluated_properties(validator: Any, rule: Any, value: Any, schema: Json) -> Findings:
    if not isinstance(value, dict):
        return
    applied = list(_applied(validator, value, jsonio.without(schema, "unevaluatedProperties")))
    if not any("additionalProperties" in inner or "unevaluatedProperties" in inner for inner in applied):
        names = [name for name in value if not any(_is_declared(name, inner) for inner in applied)]
        yield from _others(validator, rule, value, names)


def _others(validator: Any, rule: Any, value: Json, names: list[str]) -> Findings:
    if rule is not False:
        for name in names:
            yield from validator.descend(value[name], rule, path=name)
    elif names:
        yield ValidationError(f"Additional properties are not allowed ({', '.join(map(repr, names))})")


def _unevaluated_items(validator: Any, rule: Any, value: Any, schema: Json) -> Findings:
    if not isinstance(value, list):
        return
    applied = list(_applied(validator, value, jsonio.without(schema, "unevaluatedItems")))
    if any("items" in inner or "unevaluatedItems" in inner for inner in applied):
        return
    contained = [inner["contains"] for inner in applied if "contains" in inner]
    for index in range(max(len(inner.get("prefixItems", ())) for inner in applied), len(value)):
        if not any(_holds(validator, value[index], wanted) for wanted in contained):
            yield from validator.descend(value[index], rule, path=index)


def _applied(validator: Any, value: Any, schema: Any) -> Iterator[Json]:
    """The schema, and each subschema that holds for this same value."""
    _check_time()
    if not isinstance(schema, dict):
        return
    yield schema
    inner = [*schema.get("allOf", ())]
    alternatives = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    inner += [alternative for alternative in alternatives if _holds(validator, value, alternative)]
    if "$ref" in schema:
        inner.append(schema["$ref"].target)
    if "if" in schema:
        is_met = _holds(validator, value, schema["if"])
        inner += [schema["if"], schema.get("then")] if is_met else [schema.get("else")]
    if isinstance(value, dict):
        inner += [needed for name, needed in schema.get("dependentSchemas", {}).items() if name in value]
    for subschema in inner:
        yield from _applied(validator, value, subschema)


def _holds(validator: Any, value: Any, schema: Any) -> bool:
    found = _gravest(validator.descend(value, schema))
    if found and isinstance(found[0], Skipped):
        raise found[0]
    return not found or isinstance(found[0], Assumed)


def _format(validator: Any, name: str, value: Any, schema: Json) -> Findings:
    if isinstance(value, str):
        yield Assumed("")


def _multiple_of(validator: Any, step: float, value: Any, schema: Json) -> Findings:
    # In binary floating point, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(Decimal(str(value))) % Fraction(Decimal(str(step))):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Json) -> Findings:
    # The library compares every pair of objects.
    if wanted and isinstance(value, list) and len({jsonio.canonical(item) for item in value}) < len(value):
        yield ValidationError("the items are not unique")


def _matches(pattern: str, text: str) -> bool:
    _check_time()
    return matches(pattern, text)


def _check_time() -> None:
    if time.thread_time() > _run.get().deadline:
        raise OutOfTimeError


def _within_bounds(keyword: Keyword) -> Keyword:
    def check(validator: Any, rule: Any, value: Any, schema: Json) -> Findings:
        try:
            _check_time()
            yield from keyword(validator, rule, value, schema) or ()
        except OutOfTimeError, RecursionError:
            raise
        except Exception:  # a bad rule raises whatever it runs into, and the others can still be checked
            yield Skipped("")

    return check


_KEYWORDS: dict[str, Any] = {
    **Draft202012Validator.VALIDATORS,
    "$ref": _ref,
    "anyOf": _any_of,
    "oneOf": _one_of,
    "not": _not,
    "if": _if,
    "contains": _contains,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "unevaluatedItems": _unevaluated_items,
    "format": _format,
    "multipleOf": _multiple_of,
    "uniqueItems": _unique_items,
}
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _within_bounds(keyword) for name, keyword in _KEYWORDS.items()}
)
