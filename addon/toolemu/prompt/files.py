"""Whether a request is about a file, and whether the tools can reach one."""

import re
from collections.abc import Iterable

from toolemu.core.request import Tool
from toolemu.core.sentences import sentences_in

_MENTION = re.compile(
    "|".join(
        (
            r"(?i:\b(?:the|this|that|my|our) (?:\w+ )?file\b)|[这那该]个?文件",
            # "src/app.py", but not "a setup.py", "kim@corp.io", a URL, "e.g.", "Node.js" or "math.gcd(4, 6)"
            r"(?<!\ba )(?<![\w@./-])(?!//|[A-Z]\w+\.js\b)"
            r"[\w./-]*\w\w\.(?!(?:com|org|net)\b)[a-z]{1,4}(?![\w@(]|\.\w)",
            r"\b(?:README|LICEN[CS]E|CHANGELOG|(?:Make|Docker)file)\b",
        )
    ),
    re.ASCII,
)
_READS_FILES = re.compile(r"^(?:read|view|cat)$|(?:read|view|open|get)_?(?:text_?)?file", re.IGNORECASE)


def mentions_a_file(request: str) -> bool:
    """A question may be a general one, as "What is setup.py for?" is. A fence may hold the file already."""
    if "```" in request:
        return False
    return any(_MENTION.search(each) for each in sentences_in(request) if not each.endswith(("?", "？")))


def can_read_files(tools: Iterable[Tool]) -> bool:
    return any(_READS_FILES.search(tool.name) for tool in tools)
