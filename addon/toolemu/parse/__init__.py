"""Reads the tool calls in a model's text, in any dialect. docs/parser.md has the rules.

parser    feed and finish              tape      waiting for input, so that no reader sees chunks
scanner   prose, and what interrupts   opaque    code, JSON answers and reasoning
blocks    opener, bodies, closer       frames    where a bracketed body ends
tagged    arguments in tags            literals  JSON and its relatives, with strings
calls     names and envelopes          coerce    types from the schema
dialects  the table                    syntax    the table compiled, with markers
"""

from toolemu.events import Call, Choice, Malformed, Parsed, Reasoning, Retract, Stop, Text, Tool
from toolemu.parse.dialects import DIALECTS, Dialect
from toolemu.parse.parser import Parser, parse, settled
from toolemu.parse.syntax import find_markers
from toolemu.parse.values import Repair

__all__ = [
    "DIALECTS",
    "Call",
    "Choice",
    "Dialect",
    "Malformed",
    "Parsed",
    "Parser",
    "Reasoning",
    "Repair",
    "Retract",
    "Stop",
    "Text",
    "Tool",
    "find_markers",
    "parse",
    "settled",
]
