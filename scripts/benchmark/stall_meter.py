"""An addon that notes the most CPU time spent between two turns of the event loop. `/stall` reads it."""

import asyncio
import time

from mitmproxy import http


class StallMeter:
    def __init__(self) -> None:
        self._longest = 0.0

    def running(self) -> None:
        self._tick(time.thread_time())

    def _tick(self, before: float) -> None:
        now = time.thread_time()
        self._longest = max(self._longest, now - before)
        asyncio.get_running_loop().call_later(0.001, self._tick, now)

    def request(self, flow: http.HTTPFlow) -> None:
        if flow.request.path == "/stall":
            flow.response = http.Response.make(200, str(self._longest))
            self._longest = 0.0


addons = [StallMeter()]
