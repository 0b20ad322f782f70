"""Reads the tool calls in a model's text, in any dialect. docs/parser.md has the rules.

In reading order:

    dialects, markers, syntax   the table, its templates, and the two compiled
    tape, parser                waiting for input, so that no reader sees chunks
    scanner, examples           prose, and the stretches of it where markers mean nothing
    blocks, bodies              openers and closers, and what stands between them
    brackets, literals          where a bracketed body ends, and its value
    quotes, escapes             strings that were not escaped as they should be
    tagged, numbered, raw_text  arguments in tags
    freeform                    the raw input of a freeform tool
    values, calls, coerce       from a value to a call, with the schema's types
    outline, doubt, unread      once the reply is over: whether its calls are meant, and are all that it holds
"""

from toolemu.core.events import Call, Doubt, Malformed, Parsed, Reasoning, Retract, Sign, Stop, Text
from toolemu.core.request import Choice, Tool
from toolemu.parse.dialects import DIALECTS, Dialect
from toolemu.parse.parser import Parser, parse, settled
from toolemu.parse.syntax import begins_with_opener, find_markers
from toolemu.parse.values import Repair

__all__ = [
    "DIALECTS",
    "Call",
    "Choice",
    "Dialect",
    "Doubt",
    "Malformed",
    "Parsed",
    "Parser",
    "Reasoning",
    "Repair",
    "Retract",
    "Sign",
    "Stop",
    "Text",
    "Tool",
    "begins_with_opener",
    "find_markers",
    "parse",
    "settled",
]
