"""Run an exchange with no proxy, on a clock of its own."""

from collections.abc import Callable, Iterable, Iterator

from toolemu.exchange.commands import Action, Command, Input, Signal
from toolemu.exchange.exchange import Exchange
from toolemu.wire import Request

type Upstream = Callable[[Request], Iterable[Input | float]]


def drive(
    exchange: Exchange, upstream: Upstream, now: float = 0, sleep: Callable[[float], object] = lambda _: None
) -> Iterator[tuple[float, Command]]:
    """Yield each command with its time, until the exchange is over.

    `upstream` gives the inputs that answer a request. A number among them is so many seconds of silence,
    and after the last of them the silence lasts. `sleep` is called whenever time passes.
    """
    inputs: Iterator[Input | float] = iter([Signal.START])
    silent_until = now
    while not exchange.finished:
        received = next(inputs, float("inf")) if now >= silent_until else 0.0
        if isinstance(received, float | int):
            silent_until = max(silent_until, now + received)
            later = max(min(silent_until, exchange.wake_at), now)
            sleep(later - now)
            now, received = later, Signal.TICK
        for command in exchange.handle(received, now):
            if isinstance(command, Request):
                inputs, silent_until = iter(upstream(command)), now
            elif command is Action.STOP_UPSTREAM:
                inputs = iter(())
            yield now, command
