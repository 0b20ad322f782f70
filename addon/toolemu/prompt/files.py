"""Whether a request is about a file, and whether the tools can reach one."""

import re
from collections.abc import Iterable

from toolemu.core.request import Tool

_MENTION = re.compile(
    "|".join(
        (
            r"(?i:\bfiles?\b)|文件",
            # "src/app.py", but not "kim@corp.io", a URL, "e.g." or "math.gcd(4, 6)"
            r"(?<![\w@./-])(?!//)[\w./-]*\w\w\.(?!(?:com|org|net)\b)[a-z]{1,4}(?![\w@(]|\.\w)",
            r"\b(?:README|LICEN[CS]E|CHANGELOG|(?:Make|Docker)file)\b",
        )
    ),
    re.ASCII,
)
_READS_FILES = re.compile(r"^(?:read|view|cat)$|(?:read|view|open|get)_?(?:text_?)?file", re.IGNORECASE)


def mentions_a_file(request: str) -> bool:
    """Not if it holds a fence, as the user may then have pasted the file."""
    return "```" not in request and bool(_MENTION.search(request))


def can_read_files(tools: Iterable[Tool]) -> bool:
    return any(_READS_FILES.search(tool.name) for tool in tools)
