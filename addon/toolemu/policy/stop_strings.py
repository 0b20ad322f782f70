"""End a reply at the first of the client's stop strings that is in its prose, and not in a call.

The parser's events go in, and come out until that string, which becomes Stop. Prose that may be the start
of one is held until more comes, or until a call shows that it was not.
"""

from toolemu.core.events import Call, Doubt, Malformed, Parsed, Stop, Text


class StopStrings:
    def __init__(self, strings: tuple[str, ...]) -> None:
        self.found = ""
        self._strings = sorted(strings, key=len)
        self._starts = {string[:length] for string in strings for length in range(1, len(string))}
        self._held = ""
        self._has_call = False

    def feed(self, events: list[Parsed]) -> list[Parsed]:
        if not self._strings:
            return events
        passed: list[Parsed] = []
        for event in events:
            if self.found:
                if isinstance(event, Doubt) and self._has_call:  # it may be about a call before the stop
                    passed.append(event)
            elif isinstance(event, Text):
                passed += self._read(self._held + event.text)
            else:
                self._has_call |= isinstance(event, Call | Malformed)
                passed += [*self.finish(), event]
        return passed

    def finish(self) -> list[Parsed]:
        held, self._held = self._held, ""
        return [Text(held)] if held else []

    def _read(self, text: str) -> list[Parsed]:
        # A line break between two calls must not end the batch.
        strings = [string for string in self._strings if string.strip() or not self._has_call]
        ends = [(text.index(string) + len(string), string) for string in strings if string in text]
        if ends:  # the one that ends first, as it would be in a stream
            end, self.found = min(ends)
            self._held = ""
            return [Text(text[: end - len(self.found)]), Stop()]
        earliest = max(len(text) - len(self._strings[-1]), 0)
        cut = next((at for at in range(earliest, len(text)) if text[at:] in self._starts), len(text))
        self._held = text[cut:]
        return [Text(text[:cut])] if cut else []
