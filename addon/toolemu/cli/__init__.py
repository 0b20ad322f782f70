"""The `toolemu` command. Each subcommand is a module here, which is imported only when it is used."""

from importlib import import_module

import click

COMMANDS = {
    "demo": "See a tool call work through a gateway that drops tools.",
    "serve": "Run the proxy.",
    "run": "Run a command with its model requests sent through the proxy.",
    "env": "Print the variables that point a shell at a running proxy.",
    "probe": "Find out what an endpoint does with tools and tags.",
    "tune": "Find the style in which a model calls tools best.",
    "profiles": "Show or forget what has been learnt about endpoints.",
    "eval": "Score models on tool-calling tasks, through the proxy.",
    "parse": "Show what the parser makes of a raw reply.",
    "show": "Lay out a captured exchange.",
    "replay": "Run captured exchanges again, offline, and compare the results.",
    "scrub": "Remove the conversation from a captured exchange.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="toolemu")
def main() -> None:
    """Tool calling for any chat model. Start with `toolemu demo`."""
