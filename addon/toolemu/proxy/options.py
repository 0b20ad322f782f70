"""Settings as mitmproxy options, and the stock options that toolemu needs otherwise."""

import difflib
import logging
from collections.abc import Sequence
from typing import Any

from mitmproxy import addonmanager, ctx, exceptions
from pydantic import ValidationError

from toolemu.proxy import internals
from toolemu.settings import PREFIX, Settings

_SAFER_DEFAULTS = {
    "flow_detail": 0,  # mitmdump would print query strings, which can hold keys
    "connection_strategy": "lazy",  # else a vendor that is down closes the connection before we can say so
}
_REFUSED = {
    "stream_large_bodies": "a large request would go upstream with its tools",
    "emudhra": "it signs certificates with a compromised key",
    "emudhra_old": "it signs certificates with a compromised key",
}
_FRACTIONAL = [PREFIX + name for name, field in Settings.model_fields.items() if field.annotation is float]


def declare(loader: addonmanager.Loader) -> None:
    for name, field in Settings.model_fields.items():
        default: Any = field.default
        if PREFIX + name in _FRACTIONAL:  # mitmproxy has no option type for these
            default = str(default)
        kind = Sequence[str] if isinstance(default, tuple) else type(default)
        loader.add_option(PREFIX + name, kind, default, field.description or "")


def take_given() -> None:
    """Apply what the user gave. Left to mitmproxy, a bad value would silently drop the addon."""
    given = ctx.options.deferred
    known = [PREFIX + name for name in Settings.model_fields]
    for name, value in given.items():
        if name.replace("-", "_").lower().startswith(PREFIX) and name not in known:
            hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
            raise exceptions.OptionsError(f"There is no option {name!r}.{hint}")
        if name in _FRACTIONAL and isinstance(value, int | float):
            given[name] = str(value)
        elif name == f"{PREFIX}mode" and value is False:  # YAML's reading of `off`
            given[name] = "off"
    names = [name for name in given if name in known]
    others = {name: given.pop(name) for name in names}
    for name, value in others.items():
        given[name] = value
        try:
            ctx.options.process_deferred()
        except (exceptions.OptionsError, TypeError) as error:
            del given[name]
            raise exceptions.OptionsError(f"{name}: {error}") from error


def read() -> Settings:
    for name, reason in _REFUSED.items():
        if name in ctx.options and getattr(ctx.options, name):
            raise exceptions.OptionsError(f"The option {name} cannot be used with toolemu: {reason}.")
    try:
        return Settings(**{name: getattr(ctx.options, PREFIX + name) for name in Settings.model_fields})
    except ValidationError as invalid:
        problems = (
            f"{PREFIX}{error['loc'][0]}={error['input']!r}: {error['msg']}" for error in invalid.errors()
        )
        raise exceptions.OptionsError("; ".join(problems)) from invalid


def apply_safer_defaults() -> None:
    for name, value in _SAFER_DEFAULTS.items():
        if name in ctx.options and not internals.user_chose(name):
            ctx.options.update(**{name: value})
    # At the info level this logs each connection, and the raw bytes of a broken request, key and all.
    if "termlog_verbosity" not in ctx.options or ctx.options.termlog_verbosity != "debug":
        logging.getLogger("mitmproxy.proxy.server").setLevel(logging.WARNING)
