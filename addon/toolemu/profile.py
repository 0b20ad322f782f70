"""How one model at one endpoint is treated. Users set these fields by rule, and toolemu learns the rest."""

import difflib
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from toolemu.core.tags import DEFAULT_TAG, TAG_PATTERN

Mode = Literal["auto", "emulate", "repair", "native", "off", "refuse"]
UpstreamApi = Literal["auto", "same", "chat"]
StyleName = Literal["json", "raw", "insistent"]
_SELECTORS = ("host", "model")


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    mode: Mode = "auto"
    """As toolemu_mode. refuse answers a request that has tools with a 400."""
    send_as: str = ""
    """The model's name upstream, where it differs from the one that the client asks for."""
    upstream_api: UpstreamApi = "auto"
    """As toolemu_upstream_api."""
    base_path: Literal["keep", "drop_v1", "add_v1"] = "keep"
    """What to do to the client's path before its route. drop_v1 turns /api/v4/v1 into /api/v4."""
    style: StyleName = "json"
    """How the model is told of its tools. docs/styles.md describes each style."""
    tag: str = Field(default=DEFAULT_TAG, pattern=TAG_PATTERN)
    """As toolemu_tag."""
    tool_budget: int = Field(default=8000, ge=0)
    """The tokens that definitions of tools may take. Past it, the rest are shown on demand. 0 is no limit."""
    unescape: bool = False
    """Whether to decode &lt; and its like in a reply, for a gateway that escapes HTML."""
    system_role: bool = True
    """As toolemu_system_role."""
    json_format: bool = True
    """Whether a JSON format is sent on, besides being put in the prompt."""
    images: bool = True
    """Whether the model reads images. If it does not, each becomes a short note."""
    max_tokens: int = Field(default=0, ge=0)
    """A cap on the output tokens that a request asks for. 0 is none."""
    max_completion_tokens: bool = False
    """Whether Chat's max_tokens is sent under this other name."""
    sign_calls: bool = False
    """Whether a translated call that has no thought signature gets the stand-in that Gemini accepts."""
    user_after_tool: bool = True
    """Whether a user's message may follow a tool's, in a translated request with native tools."""
    omit: tuple[str, ...] = ()
    """Fields to leave out of a request, joined by commas."""

    @field_validator("omit", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return tuple(filter(None, value.split(","))) if isinstance(value, str) else value


@dataclass(frozen=True, slots=True)
class Rule:
    """Some fields of a profile, for the hosts and models that match two globs."""

    host: str
    model: str
    fields: dict[str, Any]

    def matches(self, origin: str, model: str) -> bool:
        """`origin` is scheme://host:port. A glob for the host may have a port, or not."""
        authority = origin.partition("://")[2].lower()
        is_at_host = any(fnmatchcase(name, self.host) for name in (authority, authority.rpartition(":")[0]))
        return is_at_host and fnmatchcase(model.lower(), self.model)


def read_rule(text: str) -> Rule:
    """From `host=api.example.com model=qwen* tag=act`. A ValueError names the mistake."""
    given: dict[str, str] = {}
    for word in shlex.split(text):
        name, equals, value = word.partition("=")
        if not equals or name in given:
            raise ValueError(f"expected NAME=VALUE pairs, each name once, and not {word!r}")
        if name not in (*_SELECTORS, *Profile.model_fields):
            close = difflib.get_close_matches(name, [*_SELECTORS, *Profile.model_fields], 1)
            raise ValueError(
                f"a profile has no field {name!r}" + (f"; did you mean {close[0]}?" if close else "")
            )
        given[name] = value
    host, model = (given.pop(name, "*").lower() for name in _SELECTORS)
    if "/" in host or "," in host + model or not (host and model):
        raise ValueError("host and model take one glob each, and host has no scheme or path")
    if not given:
        raise ValueError("the rule sets no field")
    try:
        return Rule(host, model, Profile.model_validate(given).model_dump(exclude_unset=True))
    except ValidationError as invalid:
        raise ValueError(
            "; ".join(f"{error['loc'][0]}: {error['msg']}" for error in invalid.errors())
        ) from None


def read_mode_rule(text: str) -> Rule:
    """From `qwen*=emulate`."""
    glob, _, mode = text.rpartition("=")
    if not glob or "=" in glob:
        raise ValueError("expected one GLOB=MODE; repeat the option for more")
    return read_rule(shlex.join([f"model={glob}", f"mode={mode}"]))
