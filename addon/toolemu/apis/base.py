"""What each API provides."""

import re
import secrets
import string
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toolemu import wire
from toolemu.apis import images
from toolemu.core import jsonio
from toolemu.core.errors import ApiError
from toolemu.core.events import NATIVE, Call, Decoded, End, Malformed, Passthrough, Reasoning, Text
from toolemu.core.jsonio import Json
from toolemu.core.request import Ask, Tool, Turn

OUR_MARK = "toolemu"  # is in each id and signature that we make up, and that no upstream could know
_ALPHANUMERICS = string.ascii_letters + string.digits
_ENDS_IN_VERSION = re.compile(r"/v\d+[a-z]*\d*(?:/openai)?$")
_FRAGMENT = 8192  # some clients read events into a buffer of 64 KB
_STAND_IN = secrets.token_hex(16)
_STAND_INS = re.compile(rf'"{_STAND_IN}(\d+)"'.encode())


def new_id() -> str:
    """Nine alphanumerics, the one form of call id that every vendor takes back."""
    return "".join([_ALPHANUMERICS[byte % len(_ALPHANUMERICS)] for byte in secrets.token_bytes(9)])


def count_in(usage: Json, *path: str) -> int:
    """A token count. One that is missing, or is no number, is 0."""
    value: Any = usage
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, int) else 0


def fragments(text: str) -> list[str]:
    return [text[start : start + _FRAGMENT] for start in range(0, len(text), _FRAGMENT)]


def raw_input(call: Call) -> str:
    """The text for a custom tool, which the model knows as a function of one string."""
    text = jsonio.loads(call.arguments).get("input")
    return text if isinstance(text, str) else call.arguments


def native_call(name: str, arguments: str, call_id: str, extra: Json | None = None) -> Call | Malformed:
    if not (name and isinstance(name, str)) or jsonio.object_in(arguments) is None:
        return Malformed(
            f"{name}({arguments}", "it lacks a name, or a whole JSON object of arguments", NATIVE
        )
    return Call(name, arguments, NATIVE, raw=f"{name}({arguments})", id=call_id, extra=extra)


class Decoder(ABC):
    """Turns an upstream's frames, or its one whole reply, into events.

    `decode` gets each frame in order, and `finish` is called once, if the reply is complete. An error
    that the upstream reports is raised as an ApiError. A frame of an unknown shape may raise whatever
    it runs into, and ReplyReader names that fault.
    """

    done = False  # the API's last frame has arrived, and any other is ignored
    may_skip_alike = True  # whether frames that differ from the last only in their text need no decoding
    takes_arrays = False  # whether a reply may be one JSON array of frames

    @property
    def is_complete(self) -> bool:
        """Whether the upstream has given a sign that its reply is over."""
        return self.done

    @abstractmethod
    def decode(self, frame: Json) -> list[Decoded]: ...

    def skipped(self, event: Text | Reasoning) -> None:  # noqa: B027  (only Chat keeps the text)
        """Hear of the text of frames that were not decoded."""

    def finish(self) -> list[Decoded]:
        return []


class Encoder(ABC):
    """Turns events into a client's stream. A plain reply is that stream, folded into one body.

    The calls come in this order:

        envelope, start, branch, text, refusal,      any number, in any order
        reasoning, passthrough, pause, heartbeat
        end                                          once for each choice
        close                                        once

    `fail` may come at any point of a stream, and is then the last. Whatever writes first opens the
    reply. An `end` that was cut keeps its reason, with calls or without.
    """

    content_type = b"text/event-stream"

    def __init__(self, ask: Ask, request: Json, streaming: bool, created: int) -> None:
        self._ask = ask
        self._request = request
        self._streaming = streaming
        self._created = created
        self._frames: list[Json] = []
        self._written: list[bytes] = []
        self._verbatim: list[bytes] = []

    @abstractmethod
    def envelope(self, fields: Json) -> None: ...

    @abstractmethod
    def start(self) -> None:
        """Open the reply, if that is still to do."""

    def branch(self, index: int) -> None:  # noqa: B027  (not every API has several choices)
        """Send what follows to this choice."""

    @abstractmethod
    def text(self, text: str) -> None: ...

    def refusal(self, text: str) -> None:
        """It is plain text, in an API that has no place for it."""
        self.text(text)

    @abstractmethod
    def reasoning(self, event: Reasoning) -> None: ...

    @abstractmethod
    def passthrough(self, event: Passthrough) -> None: ...

    @abstractmethod
    def end(self, calls: list[Call], end: End) -> None:
        """Finish the present choice."""

    @abstractmethod
    def close(self, usage: Json) -> None: ...

    def pause(self) -> None:  # noqa: B027  (only Messages has a client that needs it)
        """No more prose will come for a while, as a call is being written."""

    @abstractmethod
    def heartbeat(self) -> None: ...

    @abstractmethod
    def fail(self, error: ApiError) -> None: ...

    @abstractmethod
    def _serialise(self, frame: Json) -> bytes: ...

    @abstractmethod
    def _fold(self, frames: list[Json]) -> Json: ...

    def take(self) -> bytes:
        """The stream's bytes since the last take."""
        data = b"".join(self._written)
        self._written.clear()
        return self._spliced(data)

    def whole(self) -> bytes:
        return self._spliced(jsonio.encode(self._fold(self._frames)))

    def _emit(self, frame: Json) -> None:
        if self._streaming:
            self._written.append(self._serialise(frame))
        else:
            self._frames.append(frame)

    def _as_object(self, arguments: str) -> str:
        """A stand-in for arguments that go out as an object, as parsing them would change their numbers."""
        one_line = arguments.replace("\n", " ").replace("\r", " ")
        self._verbatim.append(one_line.encode("utf-8", "backslashreplace"))
        return f"{_STAND_IN}{len(self._verbatim) - 1}"

    def _spliced(self, data: bytes) -> bytes:
        return _STAND_INS.sub(lambda match: self._verbatim[int(match[1])], data) if self._verbatim else data


@dataclass(frozen=True, slots=True)
class Translation:
    """How a client of this API is served by an upstream that has only Chat Completions."""

    options: Callable[[Json], Json]  # Chat's, with none of the request's content
    turns: Callable[[Json, Ask], list[Turn]]  # of Chat's parts. It refuses what Chat cannot carry
    usage: Callable[[Json], Json]


@dataclass(frozen=True, slots=True)
class Address:
    """What a request's URL says."""

    base_path: str  # all that comes before the API's own route
    only_counts: bool = False
    fields: Json = field(default_factory=dict)  # what other APIs have in the body, such as the model


@dataclass(frozen=True, slots=True)
class Api:
    name: str
    suffix: str
    recognises: Callable[[Json], bool]
    needs_emulation: Callable[[Json], bool]  # whether there are tools, calls, results or a JSON format
    read: Callable[[Json], Ask]
    write: Callable[[Json, list[Turn]], Json]  # the request with these turns, and no tool field
    drop_json_format: Callable[[Json], Json]
    canary: Callable[[Json, str, Tool | None], Json]  # a small request, with none of this one's content
    decoder: Callable[[], Decoder]
    encoder: type[Encoder]
    error_body: Callable[[ApiError], Json]
    prompt_tokens: tuple[str, ...]  # the usage fields that add up to the prompt
    completion_tokens: str
    limit_fields: tuple[str, ...]  # the names of the limit on output tokens, the usual one first
    stop_field: str = "stop"
    options_field: str = ""  # holds the limit and the stop strings, if they are not at the top
    history_field: str = "messages"
    without_ours: Callable[[Json], Json] = dict  # the request less whatever bears OUR_MARK
    cached_tokens: tuple[tuple[str, ...], ...] = ()  # paths to counts that the prompt's may leave out
    translation: Translation | None = None
    overflows_in_stream: bool = False  # its agents know a full context only from an event, not from a 400
    json_lines: bool = False
    streams_by_default: bool = False
    # In seconds, for clients that know an error in a stream only if it comes in a read of its own.
    pause_before_error: float = 0
    error_status: Callable[[ApiError], int] = lambda error: error.status
    respelt: Callable[[Json], Json] = lambda body: body  # in the one spelling that the other functions take
    choices: Callable[[Json], Any] = lambda body: body.get("n")
    text_only: Callable[[Json], Json] = images.text_only  # one message, with a note in place of its images
    count_suffix: str = ""  # of the route that only counts a prompt's tokens
    count_field: str = ""
    # Where its clients put their key, and what else they send that a Chat upstream must not get.
    key_header: bytes = b""
    key_parameter: str = ""
    own_headers: tuple[bytes, ...] = ()  # prefixes
    own_parameters: tuple[str, ...] = ()
    # For an API whose routes do not stand beside Chat's: a base path without what its SDK has added.
    root_of: Callable[[str], str] | None = None
    sure_refusals: tuple[int, ...] = ()  # statuses that its servers give, and that a missing route does not

    def address(self, target: str) -> Address | None:
        """None for a path that is not this API's."""
        path = wire.path_of(target)
        route = path.removesuffix(self.count_suffix)
        return (
            Address(route.removesuffix(self.suffix), route != path) if route.endswith(self.suffix) else None
        )

    def outbound(self, base_path: str, body: Json, *, counting: bool) -> tuple[str, Json]:
        """The path and the body with which a request goes upstream."""
        return base_path + self.suffix + (self.count_suffix if counting else ""), body

    def chat_base(self, base_path: str) -> str:
        """Where the same gateway is likeliest to have Chat Completions."""
        if self.root_of is None:
            return base_path
        root = self.root_of(base_path)
        return root if _ENDS_IN_VERSION.search(root) else f"{root}/v1"

    def options_in(self, request: Json) -> Json:
        """The object that holds the limit and the stop strings."""
        options = request.get(self.options_field) if self.options_field else request
        return options if isinstance(options, dict) else {}

    def with_options(self, request: Json, options: Json) -> Json:
        return {**request, self.options_field: options} if self.options_field else options

    def streams(self, request: Json) -> bool:
        stream = request.get("stream")
        return self.streams_by_default if stream is None else bool(stream)

    def tokens(self, usage: Json) -> tuple[int, int]:
        """The prompt's and the completion's."""
        prompt = sum(count_in(usage, name) for name in self.prompt_tokens)
        return prompt, count_in(usage, self.completion_tokens)

    def most_prompt_tokens(self, usage: Json) -> int:
        """The prompt's count, on the assumption that it leaves out the cached tokens."""
        return self.tokens(usage)[0] + max((count_in(usage, *path) for path in self.cached_tokens), default=0)
