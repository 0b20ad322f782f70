"""Everyone who hears of a finished exchange."""

import logging

from mitmproxy import http

from toolemu.exchange import Exchange
from toolemu.exchange.vocabulary import Outcome
from toolemu.settings import Settings

logger = logging.getLogger("toolemu")


class Observers:
    def __init__(self) -> None:
        self.want_recordings = False

    def configure(self, settings: Settings) -> None:
        """May raise mitmproxy's OptionsError. Called again at each change of options and script reload."""

    def finished(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        """Called just before the last of the reply goes to the client, and so before the `response` hook."""
        if exchange.outcome.api != "models":
            logger.info("toolemu: %s", log_line(exchange.outcome))

    def shut_down(self) -> None:
        """The process is about to exit."""


def log_line(outcome: Outcome) -> str:
    fields = {
        "api": outcome.api + ("->chat" if outcome.translated else ""),
        "model": outcome.model[:100].encode("unicode_escape").decode().replace(" ", r"\x20"),
        "mode": outcome.mode,
        "status": outcome.status,
        "calls": len(outcome.dialects),
        "dialect": ",".join(sorted(set(outcome.dialects))) or "-",
        "repairs": ",".join(sorted(set(outcome.repairs))).replace(" ", "-"),
        "attempts": outcome.attempts,
        "reasks": ",".join(outcome.reasks),
        "malformed": outcome.malformed or "",
        "unchecked": outcome.unchecked or "",
        "error": outcome.error,
        "time": f"{outcome.seconds * 1000:.0f}ms",
    }
    return " ".join(f"{name}={value}" for name, value in fields.items() if value != "")
