"""A user's mistake is one line, and exit status 2. docs/clients.md lists every status."""

import click

MISMATCH = 1
MISTAKE = 2


class Mistake(click.ClickException):
    exit_code = MISTAKE
