"""Whose connections `run` takes, and which roots it lets a command and the proxy trust."""

import os
import shutil
import socket

import pytest

from tests.support.tls import server_context
from toolemu.run import peers, trust


@pytest.fixture(params=["tables", "lsof"])
def listener(request, monkeypatch, tmp_path):
    if request.param == "lsof":
        if not shutil.which("lsof"):
            pytest.skip("lsof is not installed")
        monkeypatch.setattr(peers, "_TABLES", (tmp_path / "missing",))
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def test_a_connection_is_ours_only_while_we_hold_it(listener):
    with socket.create_connection(listener.getsockname()):
        accepted, peer = listener.accept()
        assert peers.is_own(peer, listener.getsockname())
    with accepted:
        assert not peers.is_own(peer, listener.getsockname())


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roots")
    files = {name: server_context(folder / name)[1] for name in "AB"}
    files["AB"] = folder / "both.pem"
    files["AB"].write_bytes(b"".join(files[name].read_bytes() for name in "AB").replace(b"\n", b"\r\n"))
    return files


@pytest.fixture
def trusted_with(roots, monkeypatch):
    """Which of the roots A and B each bundle has, with + for any other."""

    def summary(bundle):
        names = {b"".join(roots[name].read_bytes().split()): name for name in "AB"}
        return "".join(sorted({names.get(b"".join(root.split()), "+") for root in bundle}))

    def trusted_with(variables):
        monkeypatch.setattr(os, "environ", {name: str(roots[value]) for name, value in variables.items()})
        bundles = {**trust.roots_by_variable(), "proxy": trust.upstream_roots()}
        order = (
            "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS CODEX_CA_CERTIFICATE proxy"
        )
        return [summary(bundles[name]) for name in order.split()]

    return trusted_with


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ["+", "+", "+", "", "+", "+"]),
        ({"SSL_CERT_FILE": "A", "NODE_EXTRA_CA_CERTS": "B"}, ["A", "A", "+", "B", "A", "A"]),
        ({"CURL_CA_BUNDLE": "A", "CODEX_CA_CERTIFICATE": "B"}, ["+", "A", "A", "", "B", "A"]),
        ({"SSL_CERT_FILE": "AB", "REQUESTS_CA_BUNDLE": "B"}, ["AB", "AB", "B", "", "AB", "B"]),
        ({"SSL_CERT_FILE": "A", "REQUESTS_CA_BUNDLE": "B"}, ["A", "A", "B", "", "A", ""]),
        ({"NODE_EXTRA_CA_CERTS": "B"}, ["+", "+", "+", "B", "+", "+B"]),
    ],
)
def test_no_variable_gains_the_roots_of_another(trusted_with, variables, expected):
    assert trusted_with(variables) == expected
