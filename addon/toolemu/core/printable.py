"""Text that a model or a gateway wrote, made safe to print."""

import regex

# Controls, invisible formatting, surrogates, and every space but the plain one.
_HIDDEN = regex.compile(r"[[\p{C}\p{Z}]--[ \t]]", regex.VERSION1)


def printable(text: str) -> str:
    """One line, which can move no cursor and hide nothing."""
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
