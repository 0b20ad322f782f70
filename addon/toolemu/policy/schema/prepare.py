"""Copy a client's schema as JSON Schema 2020-12, whichever draft's habits it has.

A `$ref` is looked up in the schema as the client wrote it, so no rewriting here can break a pointer.
The registry holds that schema alone, so nothing is ever fetched.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from referencing import Registry, Resource
from referencing.jsonschema import DRAFT201909

from toolemu.core.jsonio import Json

_HOLD_SCHEMAS = frozenset(
    "allOf anyOf oneOf not if then else items prefixItems additionalItems unevaluatedItems contains "
    "additionalProperties unevaluatedProperties propertyNames".split()
)
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_IDENTIFIERS = ("$schema", "$id")  # the library would switch to its own validator, or its own resolver


def prepared(schema: Json) -> Any:
    # This draft knows both `$defs` and an array of `items`.
    root = Resource.from_contents(schema, default_specification=DRAFT201909)
    return _Copier().copy(schema, Registry().resolver_with_root(root))


@dataclass(repr=False)
class Reference:
    """The value of a prepared `$ref`. It is followed at first use, as it may lead back to itself."""

    uri: str
    resolver: Any
    copier: _Copier

    @cached_property
    def target(self) -> Any:
        resolved = self.resolver.lookup(self.uri)
        return self.copier.copy(resolved.contents, resolved.resolver)


class _Copier:
    def __init__(self) -> None:
        self._copies: dict[int, Json] = {}  # by the original's id, so that all references share one

    def copy(self, schema: Any, resolver: Any) -> Any:
        if isinstance(schema, list):
            return [self._inner(item, resolver) for item in schema]
        if not isinstance(schema, dict):
            return schema
        if id(schema) not in self._copies:
            self._copies[id(schema)] = _modernised(self._rules(schema, resolver))
        return self._copies[id(schema)]

    def _inner(self, schema: Any, resolver: Any) -> Any:
        if isinstance(schema, dict) and isinstance(schema.get("$id"), str):
            resolver = resolver.in_subresource(DRAFT201909.create_resource(schema))
        return self.copy(schema, resolver)

    def _rules(self, schema: Json, resolver: Any) -> Json:
        rules: Json = {}
        for key, rule in schema.items():
            # Some generators write every keyword that they know, as in `"enum": null`.
            if key in _IDENTIFIERS or (rule is None and key != "const"):
                continue
            if key in _REFERENCES:
                rules["$ref"] = Reference(rule, resolver, self)
            elif key in _HOLD_SCHEMAS:
                rules[key] = self._inner(rule, resolver)
            elif key in _HOLD_NAMED_SCHEMAS and isinstance(rule, dict):
                rules[key] = {name: self._inner(inner, resolver) for name, inner in rule.items()}
            else:
                rules[key] = rule
        return rules


def _modernised(rules: Json) -> Json:
    if kinds := rules.pop("type", None):  # Gemini writes "STRING"
        rules = {
            "type": [str(kind).lower() for kind in (kinds if isinstance(kinds, list) else [kinds])],
            **rules,
        }
    if isinstance(rules.get("required"), bool):
        del rules["required"]
    if isinstance(rules.get("items"), list):
        rules["prefixItems"] = rules.pop("items")
        if "additionalItems" in rules:
            rules["items"] = rules["additionalItems"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(rules.get(exclusive), bool) and rules.pop(exclusive) and bound in rules:
            rules[exclusive] = rules.pop(bound)
    if isinstance(rules.get("dependencies"), dict):
        for name, needed in rules["dependencies"].items():
            keyword = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
            rules.setdefault(keyword, {})[name] = needed
    if rules.get("nullable") is True:
        return {"if": {"type": "null"}, "else": rules}
    return rules
