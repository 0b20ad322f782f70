"""Gemini's URLs, which say what other APIs say in the body.

`/v1beta/models/org/m:streamGenerateContent?alt=sse` gives the request the fields `model`, `stream` and
`alt`. They are taken out again when it goes upstream.
"""

import re
from urllib.parse import parse_qsl, quote, unquote

from toolemu import wire
from toolemu.apis.base import Address, Api
from toolemu.core import jsonio
from toolemu.core.jsonio import Json

VERTEX_SCOPE = r"(?:/projects/[^/]+/locations/[^/]+)?(?:/publishers/[^/]+)?"
_STREAM_SUFFIX = ":streamGenerateContent"
_VERB = re.compile(r"(?::|%3[Aa])(generateContent|streamGenerateContent|countTokens)$")
# A gateway's prefix may hold `/models/`, and so may a model's name. The one after the version is the API's.
_VERSIONED_MODELS = re.compile(rf"/v\d\w*{VERTEX_SCOPE}/models/")
_MODELS = re.compile("/models/")


class GeminiApi(Api):
    def address(self, target: str) -> Address | None:
        path = wire.path_of(target)
        verb = _VERB.search(path)
        models = verb and (_VERSIONED_MODELS.search(path) or _MODELS.search(path))
        if not (verb and models):
            return None
        suffix = f":{verb[1]}"
        fields = {
            "model": unquote(path[models.end() : verb.start()]),
            "stream": suffix == _STREAM_SUFFIX,
            "alt": dict(parse_qsl(target.partition("?")[2])).get("alt"),
        }
        return Address(path[: models.end()].removesuffix("/models/"), suffix == self.count_suffix, fields)

    def outbound(self, base_path: str, body: Json, *, counting: bool) -> tuple[str, Json]:
        model = f"models/{body['model']}"
        path = f"{base_path}/{quote(model, safe='/:@', errors='replace')}"
        content = jsonio.without(body, "model", "stream", "alt")
        if not counting:
            return path + (_STREAM_SUFFIX if body.get("stream") else self.suffix), content
        if content.keys() != {"contents"} and "/publishers/" not in base_path:  # only Vertex takes it bare
            content = {"generateContentRequest": {"model": model, **content}}
        return path + self.count_suffix, content
