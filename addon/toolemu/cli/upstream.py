"""The `--upstream` option of `serve` and `run`."""

from collections.abc import Callable

import click

from toolemu.apis.base_url import BadUrlError, BaseUrl, read_base_url
from toolemu.cli.mistakes import Mistake


def upstream_option[F: Callable[..., None]](description: str) -> Callable[[F], F]:
    # With `multiple`, a second value can be refused. Without it, click would silently keep the last.
    return click.option("--upstream", metavar="URL", multiple=True, callback=_read, help=description)


def _read(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> BaseUrl | None:
    if len(given) > 1:
        raise Mistake("--upstream was given more than once, and takes one gateway")
    try:
        return read_base_url(given[0]) if given else None
    except BadUrlError as error:
        raise Mistake(f"--upstream {error}") from None
