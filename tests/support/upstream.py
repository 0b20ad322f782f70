"""The script behind the tests' scripted gateway."""

from tests.support.replies import error, text_answer
from tests.support.simulated import AwkwardGateway
from toolemu.exchange import canary
from toolemu.lab.gateway import Answer, json_answer
from toolemu.prompt.notes import CANARY_REQUEST, SAY_OK


def is_canary(request):
    return any(prompt.encode() in request.body for prompt in (CANARY_REQUEST, SAY_OK))


def canary_name(request):
    return canary.TOOL_NAME.search(request.body.decode())[0]


def drops_tools(request):
    """What a model says to a probe, behind a gateway whose one fault is that it drops `tools`."""
    return AwkwardGateway()._reply(request.json)


class Upstream:
    """Gives the queued replies in order, and the last one from then on. By default it drops tools.

    A reply is the model's text, an Answer, or a function from the request to either.
    """

    url = ""

    def __init__(self):
        self.reset()

    def reset(self):
        self.requests = []
        self.probes = []
        self.chat_only = False
        self.on_probe = drops_tools
        self.on_show = json_answer({"capabilities": ["completion"]})  # Ollama's /api/show
        self._replies = [error(500, "the test queued no reply")]

    def say(self, *replies):
        self._replies = list(replies)

    @property
    def sent(self):
        """The last request's body."""
        return self.requests[-1].json

    def __call__(self, request):
        if self.chat_only and not request.target.partition("?")[0].endswith(("/chat/completions", "/models")):
            return Answer(b"404 page not found", 404, {"content-type": "text/plain"})
        if request.target.endswith("/api/show"):
            return self.on_show
        if is_canary(request):
            self.probes.append(request)
            reply = self.on_probe
        else:
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request) if callable(reply) else reply
        return text_answer(request, reply) if isinstance(reply, str) else reply
