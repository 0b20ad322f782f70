"""A scripted gateway that serves one path, and a client whose base URL is a little off."""

import pytest

from tests.support.clients import REQUEST
from tests.support.offline import OfflineProxy
from tests.support.replies import error, text_answer
from tests.support.requests import request_in
from tests.support.simulated import AwkwardGateway
from tests.support.upstream import drops_tools
from toolemu.lab.gateway import Answer


def serving(path, elsewhere=404, **settings):
    """The proxy, and the list of the paths that the gateway was asked for."""
    asked = []

    def gateway(request):
        asked.append(request.target)
        if request.target != path:
            return Answer(b"no", elsewhere, {"content-type": "text/plain"})
        return text_answer(request, drops_tools(request))

    return OfflineProxy(gateway, **settings), asked


@pytest.mark.parametrize(
    ("given", "served"),
    [("", "/v1"), ("/openai", "/openai/v1"), ("/v1/v1", "/v1"), ("/api/v1", "/api"), ("/v4/v1", "/v4")],
)
@pytest.mark.parametrize("has_tools", [True, False])
def test_a_missing_or_doubled_version_is_found_once(given, served, has_tools):
    proxy, asked = serving(f"{served}/chat/completions")
    request = f"{given}/chat/completions", REQUEST if has_tools else {**REQUEST, "tools": []}
    assert proxy.post(*request).status == 200
    asked.clear()
    assert (proxy.post(*request).status, asked) == (200, [f"{served}/chat/completions"])


@pytest.mark.parametrize(
    ("given", "status", "settings"),
    [
        ("/v1", 404, {}),
        ("/v2", 404, {}),
        ("/openai/deployments/m", 404, {}),
        ("", 401, {}),
        ("", 400, {}),
        ("", 404, {"profile": ("base_path=keep",)}),
    ],
)
def test_no_other_path_is_tried_without_cause(given, status, settings):
    proxy, asked = serving("/nowhere", status, **settings)
    assert proxy.post(f"{given}/chat/completions", REQUEST).status == status
    assert set(asked) == {f"{given}/chat/completions"}


def test_the_users_choice_of_api_is_not_searched_past():
    proxy, asked = serving("/v1/chat/completions", upstream_api="same")
    assert proxy.post(*request_in("messages", False)).status == 404
    assert set(asked) == {"/v1/messages"}


def test_a_route_that_has_answered_is_not_left_for_an_error():
    proxy, _ = serving("/v1/messages", mode="emulate")
    proxy.post(*request_in("messages", False))
    proxy.script = lambda _: error(404, "No such model.")
    assert len(proxy.post(*request_in("messages", False)).sent) == 1


def test_an_outage_that_passes_moves_nothing():
    outages = [error(503, "Busy.")] * 2

    def gateway(request):
        return outages.pop() if outages and request.target == "/v1/messages" else AwkwardGateway()(request)

    result = OfflineProxy(gateway).post(*request_in("messages", False))
    assert (result.status, result.outcome.translated) == (200, False)


def test_a_search_that_found_nothing_is_not_repeated_at_once():
    proxy, _ = serving("/nowhere", mode="emulate")
    first, second = (proxy.post(*request_in("messages", False)) for _ in range(2))
    assert len(first.sent) > len(second.sent) == 1
    assert not proxy.log
