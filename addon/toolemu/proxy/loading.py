"""Import the addon, or say in one line why this mitmdump cannot.

Whatever Python and mitmproxy the user has will run this file, so it uses nothing new of either.
"""

import logging
import sys

from mitmproxy import ctx, version

_ADVICE = (
    "Install toolemu with Python 3.14 or later (`pipx install .` in its checkout) and run `toolemu serve`, "
    "which takes mitmdump's arguments."
)


def load_addons() -> "list[object]":
    major_version = int(version.VERSION.partition(".")[0])
    if sys.version_info < (3, 14) or major_version < 12:
        problem = f"is version {version.VERSION} on Python {sys.version.split()[0]}, which is too old"
    else:
        try:
            from toolemu.proxy.addon import ADDON
        except ImportError as error:
            problem = f"lacks what toolemu needs ({error})"
        else:
            return [ADDON]
    # mitmproxy exits on an error that is logged as it starts. Until version 9 it had a log of its own.
    log = logging.getLogger("toolemu") if major_version >= 9 else ctx.log
    log.error(f"toolemu: this mitmproxy {problem}. {_ADVICE}")
    return []
