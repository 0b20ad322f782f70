"""Everyone who hears of a finished exchange: the log, metrics, capture, flow list and parent command."""

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

from mitmproxy import contentviews, ctx, exceptions, http

from toolemu.capture import flowfile
from toolemu.capture.folder import CaptureFolder
from toolemu.capture.redact import redacted
from toolemu.capture.transcript import asked_a_model, drift, transcribe
from toolemu.core.printable import printable
from toolemu.exchange import Exchange
from toolemu.exchange.outcome import Outcome, Recording
from toolemu.proxy import reports
from toolemu.proxy.start_reporter import StartReporter
from toolemu.proxy.totals import ModelNames, Summary
from toolemu.proxy.view import TranscriptView, has_flow_list
from toolemu.settings import Settings

if TYPE_CHECKING:
    from toolemu.proxy.metrics import Metrics

logger = logging.getLogger("toolemu")


class Observers:
    def __init__(self) -> None:
        self.want_recordings = False
        self._settings = Settings()
        self._flows_are_kept = False
        self._names = ModelNames()
        self._summary = Summary()
        self._metrics: Metrics | None = None
        self._metrics_port = 0
        self._folder: CaptureFolder | None = None
        self._start_reporter = StartReporter() if reports.are_wanted() else None

    def configure(self, settings: Settings) -> None:
        """May raise mitmproxy's OptionsError. Called again at each change of options and script reload."""
        if settings.capture_all and not settings.capture:
            raise exceptions.OptionsError("toolemu_capture_all needs a folder: set toolemu_capture=DIR.")
        self._serve_metrics(settings.metrics_port)
        self._open_folder(settings)
        self._settings = settings
        if self._start_reporter:
            self._start_reporter.join_addons()
        if "toolemu" not in contentviews.registry:
            contentviews.add(TranscriptView)
        self._flows_are_kept = has_flow_list() or bool(ctx.options.save_stream_file)
        self.want_recordings = self._flows_are_kept or self._folder is not None

    def _serve_metrics(self, port: int) -> None:
        if port == self._metrics_port:
            return
        from toolemu.proxy.metrics import Metrics

        self._metrics = self._metrics or Metrics()
        try:
            self._metrics.serve_on(port)
        except OSError as error:
            raise exceptions.OptionsError(f"toolemu_metrics_port={port}: {error.strerror}.") from error
        self._metrics_port = port

    def _open_folder(self, settings: Settings) -> None:
        path = Path(settings.capture).expanduser() if settings.capture else None
        old = self._folder
        if old and old.path == path:
            old.max_bytes = settings.capture_max_bytes
            return
        try:
            self._folder = CaptureFolder(path, settings.capture_max_bytes) if path else None
        except OSError as error:
            message = f"toolemu_capture={path} is not a folder that can be written to: {error.strerror}."
            raise exceptions.OptionsError(message) from error
        if old:
            old.close()

    def finished(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        """Called just before the last of the reply goes to the client, and so before the `response` hook."""
        outcome = exchange.outcome
        if outcome.api == "models":
            return
        logger.info("toolemu: %s", log_line(outcome))
        reports.send(outcome)
        if outcome.unhealed:
            flow.marked = ":warning:"
        model = self._names.label(outcome)
        self._summary.add(model, outcome)
        if self._metrics:
            self._metrics.add(model, outcome)
        if exchange.recording and asked_a_model(exchange.recording, outcome):
            self._keep(flow, exchange.recording, outcome)

    def refused(self, api: str, status: int, code: str) -> None:
        """Such a request is never read, so it has no exchange."""
        logger.info("toolemu: api=%s status=%d error=%s", api, status, code)
        reports.send(reports.Unhandled(status, code))

    def _keep(self, flow: http.HTTPFlow, recording: Recording, outcome: Outcome) -> None:
        cause = drift(recording, outcome) or ("clean" if self._settings.capture_all else "")
        if not (cause or self._flows_are_kept):
            return
        transcript = transcribe(recording, outcome, self._settings, time.time() - outcome.seconds)
        if self._folder and cause:
            self._folder.save(transcript, cause)
        if self._flows_are_kept:
            flowfile.embed(redacted(transcript), flow)

    def shut_down(self) -> None:
        """The process is about to exit."""
        if self._folder:
            self._folder.close()
        for line in [] if self._metrics_port else self._summary.lines():
            logger.info("toolemu: %s", line)


def log_line(outcome: Outcome) -> str:
    fields = {
        "api": outcome.api + ("->chat" if outcome.translated else ""),
        "model": printable(outcome.model[:100]).replace(" ", r"\x20"),
        "mode": outcome.mode,
        "status": outcome.status,
        "calls": len(outcome.dialects),
        "dialect": ",".join(sorted(set(outcome.dialects))) or "-",
        "repairs": ",".join(sorted(set(outcome.repairs))).replace(" ", "-"),
        "attempts": outcome.attempts,
        "reasks": ",".join(outcome.reasks),
        "doubts": ",".join(outcome.doubts),
        "withheld": ",".join(outcome.withheld),
        "unhealed": "yes" if outcome.unhealed else "",
        "malformed": outcome.malformed or "",
        "unchecked": outcome.unchecked or "",
        "error": outcome.error,
        "time": f"{outcome.seconds * 1000:.0f}ms",
    }
    return " ".join(f"{name}={value}" for name, value in fields.items() if value != "")
