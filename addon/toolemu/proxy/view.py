"""The `toolemu` content view: what `toolemu show` prints, inside mitmproxy and mitmweb."""

import re

from mitmproxy import contentviews, ctx, http
from mitmproxy.flow import Flow

from toolemu.capture import flowfile
from toolemu.capture.render import Layout

_ROW = re.compile(r".{1,96}$|.{60,95} |.{96}")


class TranscriptView(contentviews.Contentview):
    @property
    def name(self) -> str:
        return "toolemu"

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        flow = metadata.flow
        try:
            if flow is None or not flowfile.role_of(flow):
                return "toolemu recorded nothing of this flow."
            client = _listed(flow.metadata[flowfile.KEY].get("client", "")) or flow
            text = Layout().text(flowfile.transcript_of(client, _listed))
        except flowfile.FlowFileError as error:
            return f"This exchange {error}."
        return "\n".join(map(_fitted, text.split("\n")))

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        """It opens on the client's reply. An attempt opens on the vendor's own bytes."""
        notes = metadata.flow.metadata.get(flowfile.KEY) if metadata.flow else None
        if not isinstance(notes, dict) or not isinstance(metadata.http_message, http.Response):
            return -1
        return 2 if notes.get("role") == "live" or (notes.get("role") == "client" and has_flow_list()) else -1


def _fitted(line: str) -> str:
    """mitmweb wraps no line, and gives an empty one no height."""
    return "\n  ┊ ".join(_ROW.findall(line)) or " "


def has_flow_list() -> bool:
    """True in mitmproxy and mitmweb. mitmdump keeps no flows."""
    return ctx.master.addons.get("view") is not None


def _listed(flow_id: str) -> Flow | None:
    flow: Flow | None = ctx.master.addons.get("view").get_by_id(flow_id) if has_flow_list() else None
    return flow
