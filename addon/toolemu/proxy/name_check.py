"""Whether the installed libraries have the names that we rely on.

Setting an attribute that has been renamed would succeed and do nothing, so trying is no test.
"""

import dis
import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from types import CodeType


def missing_names(names_by_owner: Mapping[str, str]) -> list[str]:
    """An owner is `module` or `module:Class`, and its names are parted by white space."""
    missing = []
    for path, names in names_by_owner.items():
        try:
            owner = pkgutil.resolve_name(path)
        except ImportError, AttributeError:
            missing.append(path)
        else:
            missing += [f"{path}.{name}" for name in names.split() if not _has(owner, name)]
    return missing


def _has(owner: object, name: str) -> bool:
    """An instance attribute counts when some method of the class assigns it."""
    return hasattr(owner, name) or any(
        instruction.opname == "STORE_ATTR" and instruction.argval == name
        for method in _methods_of(owner)
        if name in method.co_names
        for instruction in dis.get_instructions(method)
    )


def _methods_of(owner: object) -> Iterator[CodeType]:
    for _, method in inspect.getmembers(owner, inspect.isfunction) if inspect.isclass(owner) else ():
        yield inspect.unwrap(method).__code__
    for base in getattr(owner, "__bases__", ()):  # for the __init__ that an override hides
        yield from _methods_of(base)
