"""The core types: what a request offers, and what a reply turns out to hold."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from toolemu.core.jsonio import Json

NATIVE = "native"  # the dialect of a call that the vendor parsed itself


@dataclass(slots=True)
class Text:
    text: str


@dataclass(slots=True)
class Reasoning:
    text: str
    field: str = ""  # the vendor's own field for it; empty when it was found in the text


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: str  # a JSON object, as text, so that numbers keep their digits
    dialect: str
    repairs: tuple[str, ...] = ()
    raw: str = ""  # the call as the model wrote it
    id: str = ""  # empty until a vendor or the exchange gives it one
    extra: Json | None = None  # other fields of a vendor's own call
    signature: str = ""  # Gemini's for its thoughts, when the call came by Chat
    block: str = field(default="", compare=False, repr=False)  # `raw` with the tags and calls around it


@dataclass(frozen=True, slots=True)
class Malformed:
    """A block that set out to be a call and is not one."""

    raw: str
    reason: str
    dialect: str
    block: str = field(default="", compare=False, repr=False)


class Sign(StrEnum):
    """Why a reply is in doubt. docs/guarantees.md shows an example of each."""

    IN_SENTENCE = auto()
    ENCLOSED = auto()
    MARKUP_AFTER = auto()
    INVENTED_RESULT = auto()
    HEDGED = auto()
    UNREAD = auto()
    # The parser cannot see these three. They need the conversation, or an earlier attempt.
    REPEATED = auto()
    QUOTED = auto()
    ODD_VALUE = auto()


@dataclass(frozen=True, slots=True)
class Doubt:
    """The reply may hold a call that was not read, or one that is not meant. None of its calls may run."""

    sign: Sign


@dataclass(frozen=True, slots=True)
class Retract:
    """A lone reasoning closer arrived: the calls and malformed blocks before it were drafts."""


@dataclass(frozen=True, slots=True)
class Stop:
    """The model began to invent a result, or wrote a stop string. Nothing after this counts."""


type Parsed = Text | Reasoning | Call | Malformed | Retract | Stop | Doubt


@dataclass(frozen=True, slots=True)
class Envelope:
    """The fields around a reply (id, model and so on), in the upstream API's shape."""

    fields: Json


@dataclass(frozen=True, slots=True)
class Passthrough:
    """A piece of the reply that is none of our business, in the upstream API's shape."""

    data: Json
    answers: bool = False  # whether a reply with nothing else is still an answer


@dataclass(frozen=True, slots=True)
class Refusal:
    """Some of the words with which the model declines, for a client of another API."""

    text: str


@dataclass(frozen=True, slots=True)
class Branch:
    """What follows belongs to this one of a reply's `n` choices."""

    index: int


@dataclass(frozen=True, slots=True)
class Pending:
    """A frame arrived that shows only that the reply goes on."""

    is_call: bool = False  # it is a piece of a vendor's own call, which follows when it is whole


@dataclass(frozen=True, slots=True)
class Usage:
    fields: Json


@dataclass(frozen=True, slots=True)
class End:
    reason: str = "stop"
    cut: bool = False  # by a limit, a filter or a fault, and not by the model's own choice
    fields: Json = field(default_factory=dict)
    stop_string: str = ""  # the client's, if the reply is known to have ended at one


type Decoded = (
    Text | Reasoning | Call | Malformed | Envelope | Passthrough | Refusal | Branch | Pending | Usage | End
)
