"""What the reply of a recorded leg says."""

from toolemu import wire
from toolemu.apis import api_at
from toolemu.apis.fold import FoldedReply, fold_body
from toolemu.capture.transcript import MAX_BODY_BYTES, Leg, decoded


def fold_leg(leg: Leg) -> FoldedReply:
    api = api_at(leg.request.path)
    if leg.head is None or api is None:
        return FoldedReply()
    if leg.head.status >= 300:
        return FoldedReply(error=decoded(leg.head.headers, leg.body).decode(errors="replace"))
    encoding = wire.content_encoding(leg.head.headers)
    return fold_body(api, leg.body, encoding=encoding, has_ended=leg.ended, max_bytes=MAX_BODY_BYTES)
