"""Every `toolemu_*` option. The addon, its error messages and docs/options.md all come from here."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from toolemu.core.request import DEFAULT_TAG

PREFIX = "toolemu_"
MIB = 1 << 20

Mode = Literal["auto", "emulate", "repair", "native", "off"]
_MODEL_MODES = (*get_args(Mode), "refuse")


def _model_rule(rule: str) -> str:
    glob, _, mode = rule.rpartition("=")
    if not glob or mode not in _MODEL_MODES:
        raise ValueError(f"expected GLOB=MODE, where MODE is one of {', '.join(_MODEL_MODES)}")
    return rule


def _host_glob(glob: str) -> str:
    if not glob or any(mark in glob for mark in "/, ") or glob.count(":") == 1:
        raise ValueError(
            "expected one host or glob, with no scheme, port or path; repeat the option for more"
        )
    return glob.lower()


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    mode: Mode = "auto"
    """auto probes each endpoint; emulate always writes tools into the prompt; repair sends them
    natively and reads leaked markup; native only translates APIs; off touches nothing."""
    models: tuple[Annotated[str, AfterValidator(_model_rule)], ...] = ()
    """GLOB=MODE, the mode for matching models. MODE may also be refuse. Repeatable; the first match wins."""
    hosts: tuple[Annotated[str, AfterValidator(_host_glob)], ...] = ()
    """A host or glob to decrypt, besides the known vendors. Repeatable."""
    upstream_api: Literal["auto", "same", "chat"] = "auto"
    """same if the upstream speaks the client's API, chat if it has only Chat Completions. auto learns it."""
    retries: int = Field(default=2, ge=0, le=10)
    """How many times a faulty or doubtful reply is asked for again."""
    on_failure: Literal["text", "error"] = "text"
    """When the retries run out, text delivers a faulty reply as text, with no call, and error gives a 502."""
    fallback_model: str = ""
    """The model to ask when the retries end in an empty reply."""
    max_rounds: int = Field(default=0, ge=0)
    """Rounds of calls since the last user message, after which the model must answer. 0 is no limit."""
    tag: str = Field(default=DEFAULT_TAG, pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")
    """The tag around a call. The tag around a result ends in _result in place of _call."""
    system_role: bool = True
    """Whether to use the system message. Turn it off for a gateway that silently drops it."""
    heartbeat: float = Field(default=15, gt=0)
    """Seconds of quiet in a stream before the client gets a no-op event."""
    timeout: float = Field(default=600, gt=0)
    """Seconds that the upstream may send nothing but keep-alives."""
    probe_timeout: float = Field(default=60, gt=0)
    """Seconds that a whole probe may take."""
    verdict_ttl: float = Field(default=3600, gt=0)
    """Seconds for which what was learnt of an endpoint is kept."""
    max_tools: int = Field(default=512, gt=0)
    """The most tools in a request."""
    max_tool_bytes: int = Field(default=MIB, gt=0)
    """The most bytes of tool definitions in a request."""
    max_request_bytes: int = Field(default=64 * MIB, gt=0)
    """The largest request body, before and after decompression."""
    max_reply_bytes: int = Field(default=16 * MIB, gt=0)
    """The most text in a reply, and its largest frame. With its framing, a reply may be 16 times this."""
    capture: str = ""
    """A folder in which to save each exchange that drifted, as a flow file."""
    capture_all: bool = False
    """Capture clean exchanges too."""
    capture_max_bytes: int = Field(default=256 * MIB, gt=0)
    """The cap on the size of the capture folder."""
    metrics_port: int = Field(default=0, ge=0, le=65535)
    """A loopback port on which to serve Prometheus metrics. 0 is none."""

    def mode_for(self, model: str) -> str:
        for rule in self.models:
            glob, _, mode = rule.rpartition("=")
            if fnmatchcase(model, glob):
                return mode
        return self.mode

    @property
    def modes(self) -> set[str]:
        """Every mode that some model may get."""
        return {self.mode, *(rule.rpartition("=")[2] for rule in self.models)}

    @property
    def is_off(self) -> bool:
        return self.mode == "off" and not self.models
