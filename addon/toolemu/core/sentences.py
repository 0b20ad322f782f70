"""Where a sentence ends, in English and Chinese. A line break ends one too."""

import re

_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


def sentences_in(text: str) -> list[str]:
    return _BREAK.split(text)
