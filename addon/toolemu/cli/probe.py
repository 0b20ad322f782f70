"""`toolemu probe`."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict

import click
from pydantic import ValidationError
from rich.console import Console
from rich.text import Text

from toolemu.cli.confdir import confdir_option
from toolemu.cli.mistakes import Mistake
from toolemu.core.jsonio import Json
from toolemu.core.printable import printable
from toolemu.core.tags import DEFAULT_TAG
from toolemu.lab.client import Endpoint, EndpointError, RequestFailed
from toolemu.lab.probe.report import Report, examine
from toolemu.lab.probe.subject import Finding, Subject
from toolemu.proxy import profile_file
from toolemu.settings import Settings

_GOOD, _NO_VERDICT = ("native", "works", "intact"), ("unclear", "unknown")
_WORDING = {"unparsed": "shown but not parsed"}


@click.command("probe")
@click.argument("url")
@click.option("--model", required=True, help="The model to probe.")
@click.option("--key", envvar="OPENAI_API_KEY", show_envvar=True, help="The gateway's API key.")
@click.option("--tag", default=DEFAULT_TAG, show_default=True, help="The toolemu_tag to test.")
@click.option("--stream", is_flag=True, help="Stream every reply. Some models answer in no other way.")
@click.option("--max-tokens", type=click.IntRange(1), help="A limit for each reply.  [default: none]")
@confdir_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
def command(
    url: str,
    model: str,
    key: str | None,
    tag: str,
    stream: bool,
    max_tokens: int | None,
    confdir: str,
    as_json: bool,
) -> None:
    """Find out what an endpoint does with tools and tags, and save that for the proxy.

    URL is the gateway's base URL. It is sent a dozen short requests, and more for each mangled marker.

    \b
    toolemu probe https://gateway.example/v1 --model qwen3-max
    """
    try:
        Settings(tag=tag)
    except ValidationError:
        raise Mistake("--tag takes a bare name, such as action_call") from None
    fields: Json = {"model": model, "stream": stream, **({"max_tokens": max_tokens} if max_tokens else {})}
    try:
        endpoint = Endpoint(url, key)
        with Console(stderr=True).status("") as status:
            report, learnt = examine(
                Subject(endpoint, fields), tag, lambda step: status.update(Text(f"Trying {step}"))
            )
    except RequestFailed as error:
        raise Mistake(printable(f"a plain request for {model} failed: {error}")) from None
    except EndpointError as error:
        raise Mistake(printable(str(error))) from None
    path = profile_file.path_in(confdir)
    try:
        profile_file.update(path, learnt, keeping=("style",))  # only `tune` can find that again
        report.notes.append(f"This is saved in {path}, so a proxy needs no option for it.")
    except OSError as error:
        report.notes.append(f"{path} cannot be written: {profile_file.reason_for(error)}.")
    click.echo(json.dumps(asdict(report), indent=2) if as_json else "\n".join(_lines(report, endpoint.url)))


def _lines(report: Report, url: str) -> Iterator[str]:
    features = {"tools": report.tools, "JSON mode": report.json_mode, "system role": report.system_role}
    for name, finding in features.items():
        yield f"{name:<13}{_verdict(finding)}{printable(finding.detail)}".rstrip()
    width = max(len(passage.marker) for passage in report.markers) + 4
    yield ""
    yield click.style(f"{'marker':<{width}}{'way in':<11}{'way out':<11}round trip", bold=True)
    for passage in report.markers:
        findings = (passage.way_in, passage.way_out, passage.round_trip)
        padding = " " * (width - Text(passage.marker).cell_len)
        row = (
            passage.marker + padding + "".join(map(_verdict, findings)) + printable(passage.round_trip.detail)
        )
        yield row.rstrip()
        for way, finding in (("in", passage.way_in), ("out", passage.way_out)):
            if finding.detail not in ("", passage.round_trip.detail):
                yield f"    way {way}: {printable(finding.detail)}"
    yield ""
    yield from map(printable, report.notes)
    settings = [word for option in report.options for word in ("--set", option)]
    yield "To fix these settings: " + shlex.join(["toolemu", "serve", "--upstream", url, *settings])


def _verdict(finding: Finding) -> str:
    word = _WORDING.get(finding.verdict, finding.verdict)
    colour = "green" if word in _GOOD else "yellow" if word in _NO_VERDICT else "red"
    return click.style(word, fg=colour) + " " * max(11 - len(word), 2)
