"""Every `toolemu_*` option. The addon, its error messages and docs/options.md all come from here."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from toolemu.core.tags import DEFAULT_TAG, TAG_PATTERN
from toolemu.profile import Profile, Rule, UpstreamApi, read_mode_rule, read_rule

PREFIX = "toolemu_"
MIB = 1 << 20
_DAY = 24 * 3600
_WEEK = 7 * _DAY


def _read_by(read: Callable[[str], Rule]) -> AfterValidator:
    def check(text: str) -> str:
        read(text)
        return text

    return AfterValidator(check)


def _host_glob(glob: str) -> str:
    if not glob or any(mark in glob for mark in "/, ") or glob.count(":") == 1:
        raise ValueError(
            "expected one host or glob, with no scheme, port or path; repeat the option for more"
        )
    return glob.lower()


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    mode: Literal["auto", "emulate", "repair", "native", "off"] = "auto"
    """auto probes each endpoint; emulate always writes tools into the prompt; repair sends them
    natively and reads leaked markup; native only translates APIs; off touches nothing."""
    models: tuple[Annotated[str, _read_by(read_mode_rule)], ...] = ()
    """GLOB=MODE, the mode for matching models. MODE may also be refuse. Repeatable; the first match wins."""
    profile: tuple[Annotated[str, _read_by(read_rule)], ...] = ()
    """Fields of the profile of matching hosts and models, as in 'host=*.example.com model=qwen*
    images=false'. Repeatable; for each field, the first match wins."""
    hosts: tuple[Annotated[str, AfterValidator(_host_glob)], ...] = ()
    """A host, glob or .domain to decrypt, besides the known vendors. Repeatable. An exact name may also be
    used to reach the proxy."""
    upstream_api: UpstreamApi = "auto"
    """same if the upstream speaks the client's API, chat if it has only Chat Completions. auto learns it."""
    retries: int = Field(default=2, ge=0, le=10)
    """How many times a faulty or doubtful reply is asked for again."""
    on_failure: Literal["text", "error"] = "text"
    """When the retries run out, text delivers a faulty reply as text, with no call, and error gives a 502."""
    fallback_model: str = ""
    """The model to ask when the retries end in an empty reply."""
    max_rounds: int = Field(default=0, ge=0)
    """Rounds of calls since the last user message, after which the model must answer. 0 is no limit."""
    tag: str = Field(default=DEFAULT_TAG, pattern=TAG_PATTERN)
    """The tag around a call: a name, or [name] for square brackets.
    The tag around a result ends in _result in place of _call."""
    system_role: bool = True
    """Whether to use the system message. If not, its text goes in the first user message."""
    heartbeat: float = Field(default=15, gt=0)
    """Seconds of quiet in a stream before the client gets a no-op event."""
    timeout: float = Field(default=600, gt=0)
    """Seconds that the upstream may send nothing but keep-alives."""
    probe_timeout: float = Field(default=60, gt=0)
    """Seconds that a whole probe may take."""
    verdict_ttl: float = Field(default=_WEEK, gt=0)
    """Seconds for which what was learnt of an endpoint is kept."""
    max_tools: int = Field(default=512, gt=0)
    """The most tools in a request."""
    max_tool_bytes: int = Field(default=MIB, gt=0)
    """The most bytes of tool definitions in a request."""
    max_request_bytes: int = Field(default=64 * MIB, gt=0)
    """The largest request body, before and after decompression."""
    max_reply_bytes: int = Field(default=16 * MIB, gt=0)
    """The most text in a reply, and its largest frame. With its framing, a reply may be 16 times this."""
    store_max_bytes: int = Field(default=256 * MIB, ge=0)
    """The cap on the memory that holds stored Responses. 0 stores none."""
    store_ttl: float = Field(default=_DAY, gt=0)
    """Seconds for which a stored response is kept after its last use."""
    capture: str = ""
    """A folder in which to save each exchange that drifted, as a flow file."""
    capture_all: bool = False
    """Capture clean exchanges too."""
    capture_max_bytes: int = Field(default=256 * MIB, gt=0)
    """The cap on the size of the capture folder."""
    metrics_port: int = Field(default=0, ge=0, le=65535)
    """A loopback port on which to serve Prometheus metrics. 0 is none."""

    @cached_property
    def rules(self) -> list[Rule]:
        """In order of precedence. The last holds the options that the user gave for every model."""
        everywhere = {
            name: getattr(self, name) for name in self.model_fields_set & Profile.model_fields.keys()
        }
        return [*map(read_rule, self.profile), *map(read_mode_rule, self.models), Rule("*", "*", everywhere)]

    def chosen_for(self, origin: str, model: str) -> dict[str, Any]:
        """The fields of a profile that the user has set. A model that is renamed matches under both names."""
        chosen = self._chosen(origin, [model])
        if chosen.get("send_as"):
            chosen = {**self._chosen(origin, [model, chosen["send_as"]]), "send_as": chosen["send_as"]}
        return chosen

    def _chosen(self, origin: str, models: list[str]) -> dict[str, Any]:
        *specific, everywhere = self.rules
        chosen = dict(everywhere.fields)
        for rule in reversed(specific):
            if any(rule.matches(origin, model) for model in models):
                chosen |= rule.fields
        return chosen

    @property
    def modes(self) -> set[str]:
        """Every mode that some model may get."""
        return {self.mode, *(rule.fields["mode"] for rule in self.rules if "mode" in rule.fields)}

    @cached_property
    def is_off(self) -> bool:
        return self.modes == {"off"} and not self.models
