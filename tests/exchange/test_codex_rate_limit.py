"""Codex ends its run at a 429, so toolemu waits in its place."""

import pytest

from tests.support.offline import OfflineProxy
from tests.support.replies import error, text_answer
from tests.support.requests import request_in


@pytest.mark.parametrize(
    ("user_agent", "mode", "refusals", "status"),
    [
        ("codex_exec/0.177.4", "emulate", 2, 200),
        ("codex_exec/0.177.4", "emulate", 1000, 429),
        ("codex_exec/0.177.4", "native", 2, 429),
        ("OpenAI/Python 3.77.0", "emulate", 2, 429),
    ],
)
def test_who_waits(user_agent, mode, refusals, status):
    answers = iter([error(429, "Too many requests")] * refusals)
    proxy = OfflineProxy(lambda request: next(answers, None) or text_answer(request, "Hello."), mode=mode)
    assert proxy.post(*request_in("responses", True), {"user-agent": user_agent}).status == status
