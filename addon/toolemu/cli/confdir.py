"""The --confdir option of the commands that share a folder with the proxy."""

import click

from toolemu.run.trust import DEFAULT_CONFDIR

confdir_option = click.option(
    "--confdir", default=DEFAULT_CONFDIR, show_default=True, help="The proxy's confdir."
)
