"""Run each agent in each scenario, and check what it did."""

import os
import secrets
import shutil
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from scripts.real_agents import recipes
from scripts.real_agents.gemini_cli import gemini
from scripts.real_agents.recipes import ANSWER, Recipe
from scripts.real_agents.scenarios import SCENARIOS
from toolemu.lab.gateway import ScriptedGateway

RECIPES = {**recipes.RECIPES, "gemini": gemini}
HOST = "gateway.test"  # not localhost, for which Cline skips proxies
PORT = 8443
_SECONDS = 180


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(RECIPES)))
@click.option("--scenario", "scenarios", multiple=True, type=click.Choice(list(SCENARIOS)), help="Only this.")
def main(names: tuple[str, ...], scenarios: tuple[str, ...]) -> None:
    """Run the named agents, or all of them."""
    if os.getpid() != 1:
        raise click.ClickException("Use scripts/agents. This mounts a file over /etc/hosts.")
    runs = Path(".cache/agents/runs").absolute()
    runs.mkdir(exist_ok=True)
    _name_the_gateway(runs)
    results = [_passes(name, each, runs) for name in names or RECIPES for each in scenarios or SCENARIOS]
    click.echo(f"The agents' output, the model's prompts and the proxy's logs are in {runs}")
    click.echo(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(1 if False in results else 0)


def _name_the_gateway(runs: Path) -> None:
    (runs / "hosts").write_text(f"127.0.0.1 localhost {HOST}\n")
    subprocess.run(["mount", "--bind", runs / "hosts", "/etc/hosts"], check=True)
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run([*request.split(), *files], cwd=runs, check=True, capture_output=True)


def _passes(name: str, scenario_name: str, runs: Path) -> bool | None:
    """None when the scenario is not for this agent."""
    kind = SCENARIOS[scenario_name]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(runs / "certificate.pem", runs / "key.pem")
    # Outside the checkout, so that no agent takes that for its project.
    with tempfile.TemporaryDirectory(dir=Path.home(), ignore_cleanup_errors=True) as home:
        file = Path(home, "project", "hello.txt")
        file.parent.mkdir()
        word = secrets.token_hex(8)
        text = f'A "quoted" \\ <b>café</b> & more\n  {word}\n'
        recipe = RECIPES[name](f"https://{HOST}:{PORT}{kind.base_path}", file, text)
        if not kind.suits(recipe):
            return None
        record = runs / f"{name}-{scenario_name}"
        shutil.rmtree(record, ignore_errors=True)
        record.mkdir()
        scenario = kind(recipe, file.parent)
        with ScriptedGateway(scenario, tls, PORT):
            status = _run(recipe, file.parent, record)
        (record / "prompts.txt").write_text("\n\n========\n\n".join(scenario.prompts))
        checks = {
            f"exit status {status}": status == scenario.right_status,
            "the file is missing or differs": file.exists() and file.read_text() == text,
            "some replies were never asked for": scenario.has_ended,
            "the model did not get the file's content back": word in "".join(scenario.results[-1:]),
            "the final answer was not shown": ANSWER in (record / "output.txt").read_text(),
            **scenario.checks(),
        }
    problems = [problem for problem, is_fine in checks.items() if not is_fine]
    click.echo(f"{name:13}{scenario_name:13}" + (f"FAILED: {'; '.join(problems)}" if problems else "passed"))
    return not problems


def _run(recipe: Recipe, project: Path, record: Path) -> int:
    home = project.parent
    for name, content in recipe.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    env = {
        **{name: os.environ[name] for name in ("PATH", "LANG")},
        "HOME": str(home),
        "SSL_CERT_FILE": str(record.parent / "certificate.pem"),
        **recipe.env,
    }
    with (record / "output.txt").open("a") as output:
        for command in _commands(recipe, record / "proxy.log"):
            limited = ["timeout", "--kill-after=10", str(_SECONDS), *command]
            status = subprocess.call(
                limited, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            if status:
                return status
    return 0


def _commands(recipe: Recipe, log: Path) -> Iterator[list[str]]:
    if recipe.login:
        yield recipe.login
    finds_host = any(name.endswith("_BASE_URL") for name in recipe.env)
    options = [] if finds_host else ["--set", f"toolemu_hosts={HOST}"]
    # `scripts/bench agents` reads the requests from here.
    options += ["--set", f"toolemu_capture={log.with_name('flows')}", "--set", "toolemu_capture_all=true"]
    yield [sys.executable, "-m", "toolemu", "run", "--log", str(log), *options, "--", *recipe.command]


main(prog_name="scripts/agents")
