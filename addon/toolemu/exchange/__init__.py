"""One client request, across all its attempts, with no I/O.

`Exchange.handle` takes what happened and returns what to do. The proxy and `toolemu replay` drive
the same object.
"""

from toolemu.exchange.exchange import Exchange
from toolemu.exchange.intake import concerns, open_exchange

__all__ = ["Exchange", "concerns", "open_exchange"]
