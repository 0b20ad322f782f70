import sys

import click

from scripts.benchmark import commands, load, parser, proxy

main = click.Group(commands=[proxy.proxy, parser.parser, commands.commands, load.load, load.balancer])
arguments = sys.argv[1:]
main(
    arguments if set(arguments) & {*main.commands, "--help"} else ["proxy", *arguments],
    prog_name="scripts/bench",
)
