"""Imports run one way, the core does no I/O, and mitmproxy's private names stay in one file."""

import ast
import asyncio
import logging
import re

import h11
import pytest
from mitmproxy import connection, http

from tests.support.programs import ROOT
from toolemu.proxy.internals import PRIVATE_NAMES
from toolemu.proxy.name_check import missing_names

PACKAGE = ROOT / "addon/toolemu"
LAYERS = "core wire parse prompt apis policy exchange capture proxy run lab cli".split()
EDGES = ("capture", "proxy", "run", "lab", "cli", "script.py", "__main__.py")
IO_MODULES = {"mitmproxy", "asyncio", "socket", "ssl", "subprocess", "os", "logging", "httpx2", "threading"}
DOCUMENTED = ("mitmproxy.proxy.server_hooks", "mitmproxy.proxy.mode_specs")
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports_of(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def rank(name):
    if name in ("settings", "settings.py", "profile", "profile.py"):
        return LAYERS.index("core")
    return LAYERS.index(name) if name in LAYERS else len(LAYERS) if name in EDGES else -1


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports(module):
    for name in imports_of(module):
        top, _, rest = name.partition(".")
        if top == "toolemu":
            assert rank(rest.partition(".")[0]) <= rank(module.parts[0]), name
        if module.parts[0] not in EDGES:
            assert top not in IO_MODULES, name
        if str(module) != "proxy/internals.py" and name.startswith(("mitmproxy.proxy.", "h11")):
            assert name.startswith(DOCUMENTED), name


def attributes_in(module):
    """The names after a dot, but for those on `self`."""
    for node in ast.walk(ast.parse((PACKAGE / module).read_text())):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            yield node.attr


def test_the_start_up_check_lists_every_private_name_and_no_other():
    client, server = connection.Client(peername=("", 0), sockname=("", 0)), connection.Server(address=None)
    documented = [client, server, connection, http, http.Request, http.Response, http.Headers(), h11.Data]
    python = [dict, list, set, bytes, re, re.Pattern, asyncio, asyncio.StreamWriter, logging]
    public = {name for owner in documented + python for name in dir(owner)}
    public |= {
        "CLOSED",
        "Data",
        "addons",
        "live",
        "master",
        "options",
        "request",
        "client_conn",
        "server_conn",
    }
    ours = set("START CLIENT_LEFT UPSTREAM_END _layer body claim connect_to head judge_large".split())
    ours |= {"max_request_bytes", "status", "whole_response"}
    listed = {name for names in PRIVATE_NAMES.values() for name in names.split()}
    used = set(attributes_in("proxy/internals.py"))
    assert used - public - ours - listed == set()
    assert listed - used == set()


@pytest.mark.parametrize("module", [each for each in MODULES if each.parts[0] in EDGES], ids=str)
def test_no_other_file_reaches_for_a_private_name(module):
    if str(module) != "proxy/internals.py":
        telling = {
            "_options",
            "deferred",
            "process_deferred",
            "max_conns",
            "transports",
            "data_client",
            "h2_conn",
        }
        assert telling.isdisjoint(attributes_in(module))


def test_the_start_up_check_sees_instance_attributes():
    assert missing_names(PRIVATE_NAMES) == []
    handler = "mitmproxy.proxy.server:ConnectionHandler"
    # The class reads `drain` of its writers, and has no such attribute itself.
    assert missing_names({handler: "max_conns drain", "mitmproxy:Gone": "x"}) == [
        f"{handler}.drain",
        "mitmproxy:Gone",
    ]


def test_nothing_beside_the_script_can_shadow_a_library():
    assert {path.name for path in (ROOT / "addon").iterdir()} - {"__pycache__"} == {"toolemu", "toolemu.py"}
    assert (PACKAGE / "__init__.py").exists()
