"""What the tests of capture and of the flow-file commands share."""

import json
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.clients import HTTP, eventually
from toolemu.capture import flowfile
from toolemu.cli import main

FLOWS = Path(__file__).parents[2] / "flows"
KEY = "sk-dummy/0123456789abcdefghij"


def toolemu(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def load(path):
    [transcript] = flowfile.transcripts_in(flowfile.read_flows(path))
    return transcript


def save(path, transcript):
    path.write_bytes(flowfile.to_bytes([transcript]))
    return path


def fixture(name):
    return FLOWS / "scripted" / f"{name}.flow"


def send(proxy, request, model=None, headers=None, query=""):
    path, body = request
    body = {"model": model or "m", **{key: value for key, value in body.items() if value is not None}}
    if "contents" in body:  # Gemini names the model in the path
        path = path.replace("/scripted:", f"/{body.pop('model')}:")
        query = query.replace("?", "&") if "?" in path else query
    headers = {"authorization": f"Bearer {KEY}", **(headers or {})}
    return HTTP.post(proxy.url + path + query, content=json.dumps(body), headers=headers)


@pytest.fixture
def capture(proxy_with, confdir):
    """Sends a request through a real mitmdump, and returns the file that it captured."""
    folder = confdir / "captures"

    def captured(request, headers=None, query="", model=None, **options):
        proxy = proxy_with(**{"mode": "emulate", "capture": folder, "capture_all": "true", **options})
        model = model or uuid.uuid4().hex
        before = set(folder.glob("*.flow"))
        send(proxy, request, model, headers, query)
        [file] = eventually(lambda: set(folder.glob(f"*_{model}_*.flow")) - before)
        return file

    return captured
