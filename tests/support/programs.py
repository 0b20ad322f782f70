"""Where things are, for tests that start programs."""

import fcntl
import socket
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BARE_MITMDUMP = str(Path(sys.executable).with_name("mitmdump"))
MITMDUMP = (BARE_MITMDUMP, "-s", str(ROOT / "addon/toolemu.py"))

_SIOCSIFADDR = 0x8916


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


def add_address(address):
    """Give the loopback device of the tests' own network namespace a second address."""
    with socket.socket() as handle:
        request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(address))
        fcntl.ioctl(handle, _SIOCSIFADDR, request)
