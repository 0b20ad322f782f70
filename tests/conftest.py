from contextlib import ExitStack

import pytest

from tests.support.upstream import Upstream
from toolemu.lab.gateway import ScriptedGateway
from toolemu.proxy.launch import running_proxy


@pytest.fixture(scope="session")
def confdir(tmp_path_factory):
    return tmp_path_factory.mktemp("mitmproxy")


@pytest.fixture(scope="session")
def _gateway():
    script = Upstream()
    with ScriptedGateway(script) as gateway:
        script.url = gateway.url
        yield script


@pytest.fixture
def upstream(_gateway):
    """The scripted gateway, with nothing queued and nothing seen."""
    _gateway.reset()
    return _gateway


@pytest.fixture(params=["same API", "Chat only"])
def either(request, upstream):
    upstream.chat_only = request.param == "Chat only"
    return upstream


@pytest.fixture(scope="session")
def proxy_with(_gateway, confdir):
    """A real mitmdump in front of `upstream`, shared by the tests that ask for the same options."""
    running = {}

    def proxy(**options):
        settings = tuple(
            f"toolemu_{name}={each}"
            for name, value in sorted(options.items())
            for each in (value if isinstance(value, list) else [value])
        )
        if settings not in running:
            arguments = [word for setting in (f"confdir={confdir}", *settings) for word in ("--set", setting)]
            running[settings] = stack.enter_context(running_proxy(*arguments, upstream=_gateway.url))
        return running[settings]

    with ExitStack() as stack:
        yield proxy
    for each in running.values():
        assert each.process.returncode == 0


@pytest.fixture
def proxy(proxy_with):
    """The shared mitmdump that always emulates."""
    return proxy_with(mode="emulate")


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def stream(request):
    return request.param
