"""Text in deltas, with no character cut in half."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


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
