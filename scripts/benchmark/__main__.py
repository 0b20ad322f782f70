import sys

import click

from scripts.benchmark import agents, commands, load, parser, proxy, stalls

main = click.Group(
    commands=[
        proxy.proxy,
        agents.agents,
        stalls.stalls,
        parser.parser,
        commands.commands,
        load.load,
        load.balancer,
    ]
)
arguments = sys.argv[1:]
main(
    arguments if set(arguments) & {*main.commands, "--help"} else ["proxy", *arguments],
    prog_name="scripts/bench",
)
