"""Prometheus metrics. docs/metrics.md lists them. Every label but the model is from a closed set of ours."""

from wsgiref.simple_server import WSGIServer

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    start_http_server,
)

from toolemu.exchange.outcome import Outcome

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]  # they would double the series
        self._registry = CollectorRegistry()
        self._server: WSGIServer | None = None
        self._requests = self._counter("requests", "Finished exchanges.", "api", "mode", "result")
        self._calls = self._counter("calls", "Tool calls delivered.", "model", "dialect")
        self._repairs = self._counter("repairs", "Repairs made to delivered calls.", "model", "repair")
        self._reasks = self._counter("reasks", "Replies that were asked for again.", "model", "cause")
        self._malformed = self._counter("malformed", "Blocks that could not be read as a call.", "model")
        self._unchecked = self._counter("unchecked", "Values whose schema could not be evaluated.", "model")
        self._tokens = self._counter(
            "tokens", "Tokens of all attempts, by the upstream's count.", "model", "kind"
        )
        self._added = Histogram(
            "toolemu_added_seconds",
            "Time that toolemu added to an exchange: its own work, and the wait for a probe.",
            ["mode"],
            buckets=_BUCKETS,
            registry=self._registry,
        )

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"toolemu_{name}", about, labels, registry=self._registry)

    def serve_on(self, port: int) -> None:
        """0 stops serving. On an OSError, the old port stays open."""
        old = self._server
        self._server = start_http_server(port, "127.0.0.1", self._registry)[0] if port else None
        if old:
            old.shutdown()
            old.server_close()

    def add(self, model: str, outcome: Outcome) -> None:
        self._requests.labels(outcome.api, outcome.mode, outcome.error or "ok").inc()
        for dialect in outcome.dialects:
            self._calls.labels(model, dialect).inc()
        for repair in outcome.repairs:
            self._repairs.labels(model, repair).inc()
        for cause in outcome.reasks:
            self._reasks.labels(model, cause).inc()
        # Also by 0, as `increase` does not see the first value of a series.
        self._malformed.labels(model).inc(outcome.malformed)
        self._unchecked.labels(model).inc(outcome.unchecked)
        self._tokens.labels(model, "prompt").inc(max(outcome.prompt_tokens, 0))
        self._tokens.labels(model, "completion").inc(max(outcome.completion_tokens, 0))
        self._added.labels(outcome.mode).observe(outcome.added_seconds)
