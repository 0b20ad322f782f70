"""What single vendors need, on scripted gateways."""

import itertools
import json

import pytest

from tests.support.clients import REQUEST
from tests.support.offline import ORIGIN, OfflineProxy
from tests.support.replies import error, text_answer
from tests.support.simulated import AwkwardGateway
from toolemu.lab.gateway import json_answer


def test_mistral_gets_an_assistants_turn_between_a_result_and_the_user():
    def roles(body):
        return [message["role"] for message in body["messages"]]

    def mistral(request):
        if ("tool", "user") in itertools.pairwise(roles(request.json)):
            return error(400, "Unexpected role 'user' after role 'tool'")
        return text_answer(request, "Fine.")

    result = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
    messages = [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "ls", "input": {}}]},
        {"role": "user", "content": [result, {"type": "text", "text": "And?"}]},
    ]
    proxy = OfflineProxy(mistral, mode="native", upstream_api="chat")
    first, second = (
        proxy.post("/v1/messages", {"model": "m", "max_tokens": 99, "messages": messages}) for _ in range(2)
    )
    assert (first.status, len(first.sent)) == (200, 2)
    assert list(map(roles, second.sent)) == [["user", "assistant", "tool", "assistant", "user"]]


@pytest.mark.parametrize(
    ("origin", "fingerprint", "is_kept"),
    [(ORIGIN, "fp_ollama", True), ("http://localhost:11434", None, True), (ORIGIN, "fp_1", False)],
)
def test_a_modelfiles_system_prompt_is_kept_behind_the_chat_route(origin, fingerprint, is_kept):
    gateway = AwkwardGateway()

    def signed(request):
        return json_answer({**json.loads(gateway(request).body), "system_fingerprint": fingerprint})

    proxy = OfflineProxy(signed, origin)
    proxy.shown = {"system": "Be a pirate."}
    result = proxy.post("/v1/chat/completions", REQUEST)
    assert result.sent[-1]["messages"][0]["content"].endswith("Be a pirate.") == is_kept
