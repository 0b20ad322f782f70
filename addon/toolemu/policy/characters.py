"""Text in deltas, with no character or entity cut in half."""

import html
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#3[49]|#x2[27]);")  # the only ones that escaping writes
_UNFINISHED_ENTITY = re.compile(r"&[\w#]*\Z")
_LONGEST_ENTITY = len("&quot")


class WholeCharacters:
    """Joins an emoji that a gateway split over two deltas. A half left over would break the next request."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, text: str) -> str:
        if not self._half and (text.isascii() or not _SURROGATE.search(text)):
            return text
        text, self._half = self._half + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def finish(self) -> str:
        half, self._half = self._half, ""
        return "\ufffd" if half else ""


class Unescaper:
    """Undoes the HTML escaping that a gateway applied to a whole reply."""

    def __init__(self) -> None:
        self._unfinished = ""

    def feed(self, text: str) -> str:
        text = self._unfinished + text
        cut = _UNFINISHED_ENTITY.search(text, max(len(text) - _LONGEST_ENTITY, 0))
        self._unfinished = cut[0] if cut else ""
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text.removesuffix(self._unfinished))

    def finish(self) -> str:
        return self._unfinished
