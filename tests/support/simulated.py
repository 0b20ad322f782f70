"""A simulated model that knows only the prompt that reaches it, behind a scripted gateway with faults."""

import html
import json
import re
from dataclasses import dataclass, field

from tests.support.replies import error, text_answer
from toolemu.lab.gateway import Answer

ROUTES = ("/chat/completions", "/responses", "/messages")
_OWN_ROUTES = re.compile(r"/api/chat|/v1beta/models/.+:(streamG|g)enerateContent")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict", "maxOutputTokens")
_CALL_FORM = re.compile(r'(<[\w:]+>|\[\w+\]|&lt;\w+&gt;)?\{"name": "function_name"[^\n]*?\}\}(\S*)')
_OUR_TAG = r"</?function_call>"

# What each fault does to the text on its way to the model, and on its way back.
INWARD = {
    "tags swallowed on the way in": lambda text: re.sub(_OUR_TAG, "", text),
    "tags renamed on the way in": lambda text: text.replace("function_call>", "fn:x>"),
}
OUTWARD = {
    "tags swallowed": lambda text: re.sub(_OUR_TAG, "", text),
    "tags renamed": lambda text: text.replace("function_call>", "vendor_fn>"),
    "our tag escaped": lambda text: re.sub(_OUR_TAG, lambda tag: html.escape(tag[0]), text),
    "blocks removed": lambda text: re.sub(r"<function_call>.*?</function_call>", "", text, flags=re.S),
    "all tags swallowed": lambda text: re.sub(r"</?\w[^<>]*>", "", text),
    "HTML escaped": html.escape,
}
OTHER_FAULTS = (
    "system dropped",
    "system refused",
    "tools refused",
    "output cap",
    "max_completion_tokens",
    "text only",
    "odd base path",
    "Chat only",
    "rate limit",
)
FAULTS = (*INWARD, *OUTWARD, *OTHER_FAULTS)


def weather_model(prompt):
    """It calls the first tool that it is shown, in the form that it is shown, after a few words."""
    tool = re.search(r'^\{"name": "(\w+)", "description"', prompt, re.MULTILINE)
    form = _CALL_FORM.search(prompt)
    if not (tool and form):
        return "I have nothing to call."
    arguments = {} if tool[1].startswith("check_") else {"city": "Oslo & <Bergen>"}
    call = json.dumps({"name": tool[1], "arguments": arguments})
    if "\\u003c" in prompt:
        call = call.replace("<", "\\u003c")
    return f"Let me see.\n{form[1] or ''}{call}{form[2]}"


def texts_in(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from texts_in(item)
    elif isinstance(node, dict):
        yield from texts_in(node.get("content") or node.get("parts") or node.get("text"))


@dataclass
class AwkwardGateway:
    """It always drops `tools`. `clock` gives the time, for the rate limit."""

    faults: tuple = ()
    clock: object = None
    model: object = weather_model
    seconds_between: float = 3
    accepted: list = field(default_factory=list)  # the requests that got past the rate limit
    _free_at: float = float("-inf")

    @property
    def base_path(self):
        return "/api/paas/v4" if "odd base path" in self.faults else "/v1"

    def __call__(self, request):
        if "rate limit" in self.faults:
            if self.clock() < self._free_at:
                return error(429, "Too many requests")
            self._free_at = self.clock() + self.seconds_between
        self.accepted.append(request)
        return self._refusal(request) or text_answer(request, self._reply(request.json))

    def _has_route(self, path):
        if "Chat only" in self.faults or "odd base path" in self.faults:
            return path == self.base_path + ROUTES[0]
        return path in [self.base_path + route for route in ROUTES] or _OWN_ROUTES.fullmatch(path)

    def _refusal(self, request):
        body, faults = request.json, self.faults
        if not self._has_route(request.target.partition("?")[0]):
            return Answer(b"404 page not found", 404, {"content-type": "text/plain"})
        options = body.get("options") or body.get("generationConfig") or body
        limit = max(options.get(name) or 0 for name in _LIMITS)
        if "tools refused" in faults and body.get("tools"):
            return error(400, "Unknown parameter.")
        if "max_completion_tokens" in faults and "max_tokens" in body and "/chat/comp" in request.target:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "output cap" in faults and limit > 8192:
            return error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
        if "text only" in faults and re.search(
            rb'"(?:image|input_image|image_url|images|inlineData)"', request.body
        ):
            return error(400, "Failed to deserialize: unknown variant `image_url`, expected `text`")
        if "system refused" in faults and self._split(body)[0]:
            return error(400, "System role not supported")
        return None

    def _split(self, body):
        messages = body.get("messages") or body.get("contents") or body.get("input", [])
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        system = [
            body.get("system"),
            body.get("instructions"),
            body.get("systemInstruction"),
            *(m for m in messages if m.get("role") == "system"),
        ]
        return list(texts_in(system)), list(texts_in([m for m in messages if m.get("role") != "system"]))

    def _reply(self, body):
        system, others = self._split(body)
        text = "\n".join(others if "system dropped" in self.faults else system + others)
        for fault in filter(INWARD.__contains__, self.faults):
            text = INWARD[fault](text)
        text = self.model(text)
        for fault in filter(OUTWARD.__contains__, self.faults):
            text = OUTWARD[fault](text)
        return text
