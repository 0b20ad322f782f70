"""Fuzz the parser against tests/parse/invariants.py. Run it through scripts/fuzz.

An input is one byte that picks the tool choice and the chunk size, then the reply in UTF-8.
"""

import os
import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toolemu"]):
    from toolemu.parse import Choice

from tests.parse import invariants
from tests.parse.samples import SAMPLES
from tests.parse.support import CASES

CHOICES = (Choice(), Choice(), Choice("none"), Choice("required"), Choice("required", ("run_shell",)))
SEEDS = [case["reply"] for case in CASES] + [
    s.render("run_shell", {"command": "ls", "timeout": 5}) for s in SAMPLES
]
TOKENS = sorted(
    {token.encode() for seed in SEEDS for token in re.findall(r"<[^<>]*>|\[/?[A-Z_]+\]|`+|\W", seed)}
)


def check(data: bytes) -> None:
    size, choice = divmod(data[0] if data else 0, len(CHOICES))
    size = size % 7 + 1
    reply = data[1:].decode(errors="ignore")
    invariants.check([reply[i : i + size] for i in range(0, len(reply), size)], CHOICES[choice])


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Half the time, put in a whole marker, which changes to single bytes would seldom spell."""
    chance = random.Random(seed)
    if chance.random() < 0.5:
        return bytes(atheris.Mutate(data, max_size))
    at = chance.randint(0, len(data))
    token: bytes = chance.choice(TOKENS)
    return (data[:at] + token + data[at + chance.choice((0, 0, 1, 8)) :])[:max_size]


if __name__ == "__main__":
    for number, seed in enumerate(SEEDS):
        Path(os.environ["CORPUS"], f"seed-{number}").write_bytes(b"\0" + seed.encode())
    atheris.Setup(sys.argv, check, custom_mutator=mutate)
    atheris.Fuzz()
