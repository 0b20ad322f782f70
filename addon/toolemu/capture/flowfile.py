"""Transcripts as ordinary mitmproxy flows: the client's, then one for each request sent upstream."""

import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from http.client import responses
from io import BytesIO
from pathlib import Path

from mitmproxy import connection, exceptions, http, io
from mitmproxy.flow import Error, Flow
from mitmproxy.net.http import url
from pydantic import BaseModel

from toolemu.apis import APIS
from toolemu.capture.transcript import Leg, Transcript, cut, decisive
from toolemu.core.jsonio import Json
from toolemu.exchange.outcome import Outcome
from toolemu.profile import Profile
from toolemu.settings import Settings
from toolemu.wire import Head, Request

VERSION = 1
KEY = "toolemu"

type FindFlow = Callable[[str], Flow | None]


class FlowFileError(Exception):
    """The message is one line for the user, to follow the file's name."""


class _Notes(BaseModel):
    """What `flow.metadata[KEY]` holds. It is written and read through these models alone."""

    version: int = VERSION
    role: str


class _LegNotes(_Notes):
    chunks: list[int]
    ended: bool


class _UpstreamNotes(_LegNotes):
    client: str  # a flow id


class _ClientNotes(_LegNotes):
    upstream: list[str]  # flow ids
    settings: Json
    profile: Profile | None = None
    conceded: list[str] = []  # a file with no profile has this, and the tag among its settings
    outcome: Outcome


class _LiveNotes(_Notes):
    outcome: Outcome
    file: bytes


def to_bytes(transcripts: Iterable[Transcript]) -> bytes:
    file = BytesIO()
    writer = io.FlowWriter(file)
    for transcript in transcripts:
        for flow in _flows_of(transcript):
            writer.add(flow)
    return file.getvalue()


def embed(transcript: Transcript, flow: http.HTTPFlow) -> None:
    """A live flow has no attempt flows beside it, so it carries the whole file."""
    notes = _LiveNotes(role="live", outcome=_in_utf8(transcript.outcome), file=to_bytes([transcript]))
    flow.metadata[KEY] = {**notes.model_dump(mode="json", exclude={"file"}), "file": notes.file}


def write_privately(path: Path, data: bytes) -> None:
    """All or nothing, with mode 0600."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".toolemu-", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def read_flows(path: Path) -> list[Flow]:
    try:
        return _parsed(path.read_bytes())
    except OSError as error:
        raise FlowFileError(f"cannot be read: {error.strerror}") from None


def transcripts_in(all_flows: list[Flow]) -> list[Transcript]:
    by_id = {flow.id: flow for flow in all_flows}  # `mitmdump -r -w` writes a failed flow twice
    found = [transcript_of(flow, by_id.get) for flow in by_id.values() if role_of(flow) in ("client", "live")]
    if not found:
        raise FlowFileError("holds no exchange that toolemu recorded")
    return found


def role_of(flow: Flow) -> str:
    """Empty for a flow that is not ours."""
    notes = flow.metadata.get(KEY)
    if not isinstance(notes, dict) or "version" not in notes:
        return ""
    if notes["version"] != VERSION:
        version = repr(notes["version"])[:20]
        raise FlowFileError(
            f"has format version {version}, and this toolemu reads {VERSION}; upgrade toolemu"
        )
    return str(notes.get("role"))


def transcript_of(flow: Flow, find: FindFlow) -> Transcript:
    try:
        if role_of(flow) == "live":
            return transcripts_in(_parsed(_LiveNotes(**flow.metadata[KEY]).file))[0]
        notes = _ClientNotes(**flow.metadata[KEY])
        upstream = [found for flow_id in notes.upstream if (found := find(flow_id))]
        if len(upstream) != len(notes.upstream):
            raise FlowFileError("lacks some of its upstream flows")
        outcome = notes.outcome
        if outcome.api not in APIS:
            raise FlowFileError(f"is of an API that this toolemu does not know, {outcome.api[:20]!r}")
        settings = Settings(**{k: v for k, v in notes.settings.items() if k in Settings.model_fields})
        legs = tuple(map(leg_of, upstream))
        profile = notes.profile or _profile_from(settings, notes.conceded)
        return Transcript(leg_of(flow), legs, outcome, settings, profile, flow.timestamp_created)
    except KeyError, TypeError, ValueError:
        raise FlowFileError("has damaged toolemu metadata") from None


def _profile_from(settings: Settings, conceded: list[str]) -> Profile:
    return Profile(
        tag=settings.tag,
        tool_budget=0,  # the model was shown every definition
        system_role=settings.system_role and "the system role" not in conceded,
        json_format="a JSON format" not in conceded,
        omit=tuple(name for name in conceded if " " not in name),
    )


def leg_of(flow: Flow) -> Leg:
    if not isinstance(flow, http.HTTPFlow):
        raise TypeError(flow.type)
    notes, response = _LegNotes(**flow.metadata[KEY]), flow.response
    return Leg(
        plain_request(flow.request),
        Head(response.status_code, response.headers.fields) if response else None,
        cut(response.raw_content or b"", notes.chunks) if response else (),
        notes.ended,
        flow.error.msg if flow.error else "",
        notes.role,
    )


def _parsed(data: bytes) -> list[Flow]:
    try:
        return list(io.FlowReader(BytesIO(data)).stream())
    except exceptions.FlowReadException, AssertionError, AttributeError, KeyError, RecursionError:
        raise FlowFileError("is not a mitmproxy flow file, or is cut short") from None


def _flows_of(transcript: Transcript) -> list[http.HTTPFlow]:
    client = _flow_of(transcript.client, transcript)
    upstream = [_flow_of(leg, transcript) for leg in transcript.upstream]
    client.metadata[KEY] = _ClientNotes(
        **dict(_notes_on(transcript.client)),
        upstream=[flow.id for flow in upstream],
        settings=decisive(transcript.settings),
        profile=transcript.profile,
        outcome=_in_utf8(transcript.outcome),
    ).model_dump(mode="json")
    for flow, leg in zip(upstream, transcript.upstream, strict=True):
        flow.metadata[KEY] = _UpstreamNotes(**dict(_notes_on(leg)), client=client.id).model_dump(mode="json")
    return [client, *upstream]


def _notes_on(leg: Leg) -> _LegNotes:
    return _LegNotes(role=leg.role, chunks=[len(chunk) for chunk in leg.chunks], ended=leg.ended)


def _in_utf8(outcome: Outcome) -> Outcome:
    """A flow file must be UTF-8, and a model's name may hold half an emoji."""
    return replace(outcome, model=outcome.model.encode(errors="backslashreplace").decode())


def _flow_of(leg: Leg, transcript: Transcript) -> http.HTTPFlow:
    """With made-up connections, so that no address or certificate of this machine is kept."""
    request, began = leg.request, transcript.began
    ended = began + transcript.outcome.seconds
    scheme, _, authority = request.origin.partition("://")
    host, _, port = authority.rpartition(":")
    client = connection.Client(peername=("127.0.0.1", 0), sockname=("127.0.0.1", 0), timestamp_start=began)
    flow = http.HTTPFlow(client, connection.Server(address=(host, int(port))))
    flow.timestamp_created = began
    line = (request.method.encode(), scheme.encode(), b"", request.target.encode(), b"HTTP/1.1")
    flow.request = http.Request(host, int(port), *line, request.headers, request.body, None, began, began)
    if leg.head:
        status = (b"HTTP/1.1", leg.head.status, responses.get(leg.head.status, "").encode())
        flow.response = http.Response(*status, leg.head.headers, leg.body, None, began, ended)
    if leg.broken:
        flow.error = Error(leg.broken, ended)
    flow.comment = leg.role
    return flow


def plain_request(request: http.Request) -> Request:
    origin = f"{request.scheme}://{_host_in(request.host_header or request.host)}:{request.port}"
    return Request(request.method, origin, request.path, request.headers.fields, request.raw_content or b"")


@lru_cache(maxsize=256)
def _host_in(authority: str) -> str:
    """As `Request.pretty_host`, which is slow. In the capture modes, `Request.host` is only an address."""
    return url.parse_authority(authority, check=False)[0]
