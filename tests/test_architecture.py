"""Imports run one way, the core does no I/O, and mitmproxy's private names stay in one file."""

import ast

import pytest

from tests.support.programs import ROOT

PACKAGE = ROOT / "addon/toolemu"
LAYERS = "core wire parse prompt apis policy exchange capture proxy run lab cli".split()
EDGES = ("capture", "proxy", "run", "lab", "cli", "script.py", "__main__.py")
IO_MODULES = {"mitmproxy", "asyncio", "socket", "ssl", "subprocess", "os", "logging", "httpx2", "threading"}
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports_of(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def rank(name):
    if name in ("settings", "settings.py"):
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
        if str(module) != "proxy/internals.py" and name.startswith("mitmproxy.proxy."):
            assert name == "mitmproxy.proxy.server_hooks"


def test_nothing_beside_the_script_can_shadow_a_library():
    assert {path.name for path in (ROOT / "addon").iterdir()} - {"__pycache__"} == {"toolemu", "toolemu.py"}
    assert (PACKAGE / "__init__.py").exists()
