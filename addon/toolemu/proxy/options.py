"""Settings as mitmproxy options, and the stock options that toolemu needs otherwise."""

import argparse
import difflib
import logging
import re
import shlex
from collections.abc import Sequence
from typing import Any

from mitmproxy import addonmanager, ctx, exceptions
from pydantic import ValidationError

from toolemu.proxy import internals
from toolemu.settings import PREFIX, Settings

_REFUSED = {
    "stream_large_bodies": "a large request would go upstream with its tools",
    "emudhra": "it signs certificates with a compromised key",
    "emudhra_old": "it signs certificates with a compromised key",
}
_ONE_SLIP = 0.8  # of seven letters, six that match are above this, and five are below
_NAMES = [PREFIX + name for name in Settings.model_fields]
_FRACTIONAL = [PREFIX + name for name, field in Settings.model_fields.items() if field.annotation is float]


def declare(loader: addonmanager.Loader) -> None:
    for name, field in Settings.model_fields.items():
        default: Any = field.default
        if PREFIX + name in _FRACTIONAL:  # mitmproxy has no option type for these
            default = str(default)
        kind = Sequence[str] if isinstance(default, tuple) else type(default)
        loader.add_option(PREFIX + name, kind, default, field.description or "")


def read_command_line(arguments: Sequence[str]) -> None:
    """mitmproxy lets config.yaml overwrite `--set`. For our options, give the command line the last word.

    Call this before they are declared, so that the values wait for `take_given` like any others.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--set", action="append", default=[])
    settings = parser.parse_known_args(arguments)[0].set
    ctx.options.set(*(each for each in settings if each.partition("=")[0] in _NAMES), defer=True)


def take_given() -> None:
    """Apply what the user gave, one at a time. Left to mitmproxy, a bad value would drop the addon unsaid."""
    deferred = internals.deferred_options()
    given = {name: deferred.pop(name) for name in _NAMES if name in deferred}
    for name, value in given.items():
        if name in _FRACTIONAL and isinstance(value, int | float):
            value = str(value)
        elif name == f"{PREFIX}mode" and value is False:  # YAML's reading of `off`
            value = "off"
        elif name == f"{PREFIX}profile" and isinstance(value, list):
            value = [_as_rule(entry) if isinstance(entry, dict) else entry for entry in value]
        deferred[name] = value
        try:
            internals.apply_deferred_options()
        except (exceptions.OptionsError, TypeError) as error:
            del deferred[name]
            raise exceptions.OptionsError(f"{name}: {error}") from error


def _as_rule(mapping: dict[str, Any]) -> str:
    """config.yaml may give a rule as a mapping, but mitmproxy's options hold only text."""
    words = []
    for name, value in mapping.items():
        if name == "mode" and value is False:
            value = "off"
        words.append(f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}")
    return shlex.join(words)


def check_spelling() -> None:
    """Call this once every script has loaded. A name unlike ours may be for an addon that is yet to come."""
    for name in internals.deferred_options():
        spelt = re.sub(r"[-.]", "_", name.lower())
        start = spelt.replace("_", "")[: len("toolemu")]
        has_our_prefix = difflib.SequenceMatcher(None, start, "toolemu").ratio() > _ONE_SLIP  # tooleum_tag
        lacks_prefix = PREFIX + spelt in _NAMES  # on_failure
        if has_our_prefix or lacks_prefix:
            closest = difflib.get_close_matches(spelt if has_our_prefix else PREFIX + spelt, _NAMES, 1)
            hint = f" Did you mean {closest[0]}?" if closest else ""
            raise exceptions.OptionsError(f"There is no option {name!r}.{hint}")


def read() -> Settings:
    for name, reason in _REFUSED.items():
        if name in ctx.options and getattr(ctx.options, name):
            raise exceptions.OptionsError(f"The option {name} cannot be used with toolemu: {reason}.")
    try:
        given = (name for name in _NAMES if internals.was_set(name))  # a default must not beat what is learnt
        return Settings(**{name.removeprefix(PREFIX): getattr(ctx.options, name) for name in given})
    except ValidationError as invalid:
        problems = (
            f"{PREFIX}{error['loc'][0]}={error['input']!r}: {error['msg']}" for error in invalid.errors()
        )
        raise exceptions.OptionsError("; ".join(problems)) from invalid


def keep_keys_out_of_log(*, wanted: bool) -> None:
    if "flow_detail" in ctx.options:  # at 1, mitmdump prints query strings
        internals.change_default("flow_detail", 0 if wanted else 1)
    # At the info level this logs each connection, and the raw bytes of a broken request.
    is_verbose = "termlog_verbosity" in ctx.options and ctx.options.termlog_verbosity == "debug"
    level = logging.WARNING if wanted and not is_verbose else logging.NOTSET
    logging.getLogger("mitmproxy.proxy.server").setLevel(level)


def connect_lazily(*, wanted: bool) -> None:
    """Otherwise a vendor that is down closes the client's connection before we can say so."""
    internals.change_default("connection_strategy", "lazy" if wanted else "eager")
