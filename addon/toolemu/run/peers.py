"""Whether a connection on loopback comes from this user. TCP does not say, so the system is asked."""

import ipaddress
import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

type Address = tuple[str, int]

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_READINGS = 3  # a table is read in pieces, and one that changes meanwhile can skip a row
_LSOF_SECONDS = 10


def is_own(peer: Address, proxy: Address) -> bool:
    """Root counts too, as it could read this user's variables anyway. An unknown owner does not."""
    if not _TABLES[0].exists():
        return _lsof_lists(peer, proxy)
    for _ in range(_READINGS):
        if (owner := _owner_in_tables(peer, proxy)) is not None:
            return owner in (os.geteuid(), 0)
    return False


def _owner_in_tables(peer: Address, proxy: Address) -> int | None:
    # A dual-stack client, such as Java's, is in the IPv6 table with mapped addresses.
    for table, prefix in zip(_TABLES, ("", "::ffff:"), strict=True):
        ends = [_as_in_table(prefix + host, port) for host, port in (peer, proxy)]
        with suppress(FileNotFoundError), table.open() as rows:
            for _, local, remote, _, _, _, _, user, _, inode, *_ in map(str.split, rows):
                # A socket that its owner has closed has no inode, and is listed as root's.
                if [local, remote] == ends and inode != "0":
                    return int(user)
    return None


def _as_in_table(host: str, port: int) -> str:
    """127.0.0.1:8080 is 0100007F:1F90 on a little-endian machine."""
    words = struct.iter_unpack("=I", ipaddress.ip_address(host).packed)
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"


def _lsof_lists(peer: Address, proxy: Address) -> bool:
    """For macOS and the BSDs, which have no such tables."""
    command = ["lsof", "-nP", "-Fn", "-a", f"-u{os.geteuid()}", f"-iTCP:{peer[1]}"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=_LSOF_SECONDS).stdout
    except OSError, subprocess.TimeoutExpired:
        return False
    return f"n{peer[0]}:{peer[1]}->{proxy[0]}:{proxy[1]}" in listing.splitlines()
