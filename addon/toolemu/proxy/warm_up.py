"""Work done once as the proxy starts, which would otherwise stall some request."""

import gc
import threading

from toolemu.core.request import PastCall, Tool
from toolemu.parse import parse
from toolemu.prompt.styles import JSON


def warm_up() -> None:
    # A full collection would walk every imported module, which takes 70 ms.
    gc.freeze()
    threading.Thread(target=_compile_markers, name="toolemu warm-up", daemon=True).start()


def _compile_markers() -> None:
    call = JSON.render_calls([PastCall("", "tool", '{"key": "value"}')])
    parse(f"Some prose.\n{call}", [Tool("tool")])
