"""Tell the command that started this proxy how the start went."""

import logging

from mitmproxy import ctx

from toolemu.proxy import internals, reports


class _StartErrors(logging.Handler):
    """Logging an error is how any addon stops mitmproxy's start."""

    def emit(self, record: logging.LogRecord) -> None:
        reports.send(reports.StartFailed(record.getMessage()))


class StartReporter:
    def __init__(self) -> None:
        self._errors = _StartErrors(logging.ERROR)
        logging.getLogger().addHandler(self._errors)
        # A port that is in use is found before any script is loaded.
        for record in internals.errors_logged_so_far():
            self._errors.emit(record)

    def join_addons(self) -> None:
        """As the last of them, so that every other is running by the time it says so."""
        if self not in ctx.master.addons.chain:
            ctx.master.addons.add(self)

    def running(self) -> None:
        logging.getLogger().removeHandler(self._errors)
        for _, port, *_ in ctx.master.addons.get("proxyserver").listen_addrs()[:1]:
            reports.send(reports.Ready(port))
