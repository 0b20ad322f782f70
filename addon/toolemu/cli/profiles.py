"""`toolemu profiles`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from fnmatch import fnmatchcase

import click

from toolemu.cli.confdir import confdir_option
from toolemu.cli.mistakes import Mistake
from toolemu.core.printable import printable
from toolemu.exchange.knowledge import Key, Lesson
from toolemu.exchange.learning import setting
from toolemu.proxy import profile_file


@click.command("profiles")
@click.argument("pattern", default="")
@click.option("--forget", is_flag=True, help="Forget the profiles, in place of showing them.")
@confdir_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(pattern: str, forget: bool, confdir: str, as_json: bool) -> None:
    """Show what has been learnt about each endpoint and model, and why.

    With PATTERN, only the profiles whose URL or model holds it. It may be a glob.

    \b
    toolemu profiles
    toolemu profiles --forget gateway.example
    """
    path = profile_file.path_in(confdir)
    try:
        entries = profile_file.read(path)
    except ValueError:
        entries = {}
        click.echo(f"{path} is damaged, so nothing is known. The next write replaces it.", err=True)
    except OSError as error:
        raise Mistake(f"{path} cannot be read: {profile_file.reason_for(error)}") from None
    entries = {key: lessons for key, lessons in entries.items() if _matches(key, pattern)}
    if forget:
        try:
            profile_file.update(path, {key: {} for key in entries})
        except OSError as error:
            raise Mistake(f"{path} cannot be written: {profile_file.reason_for(error)}") from None
        click.echo(f"Forgot {len(entries)} {'profile' if len(entries) == 1 else 'profiles'}.")
    elif as_json:
        records = [
            {**key._asdict(), "lessons": {name: asdict(lesson) for name, lesson in lessons.items()}}
            for key, lessons in entries.items()
        ]
        click.echo(json.dumps(records, indent=2))
    else:
        texts = ["\n".join(_lines(key, lessons)) for key, lessons in entries.items()]
        click.echo("\n\n".join(texts) or f"No profile{' that matches' if pattern else ''} is in {path}.")


def _matches(key: Key, pattern: str) -> bool:
    return any(fnmatchcase(text.lower(), f"*{pattern.lower()}*") for text in (key.url, key.model))


def _lines(key: Key, lessons: dict[str, Lesson]) -> Iterator[str]:
    yield click.style(
        printable(f"{key.model} at {key.url} ({key.api}, credential {key.scope[:6]})"), bold=True
    )
    for name, lesson in lessons.items():
        end = f"{datetime.fromtimestamp(lesson.until):%Y-%m-%d %H:%M}"
        until = f"until {end}" if lesson.is_sure else f"assumed until {end}"
        yield printable(f"  {setting(name, lesson.value):<24} {lesson.why} ({until})")
