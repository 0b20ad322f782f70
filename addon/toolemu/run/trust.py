"""Bundles of root certificates. No system trust store is ever changed."""

import hashlib
import os
import re
import ssl
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import certifi

DEFAULT_CONFDIR = "~/.mitmproxy"
VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
)

# Only these blocks are copied, so a private key in the same file stays where it is.
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[\sA-Za-z0-9+/=]+-----END \1-----")
_HASHED_NAME = "[0-9a-f]" * 8 + ".[0-9]*"  # the only files of a folder that OpenSSL trusts


def present_roots() -> Iterator[bytes]:
    """What any client may trust now, since the proxy checks certificates on behalf of them all."""
    system = ssl.get_default_verify_paths()
    files = [certifi.where(), system.cafile, *map(os.environ.get, VARIABLES)]
    folders = os.environ.get("SSL_CERT_DIR", system.openssl_capath).split(os.pathsep)
    for path in dict.fromkeys(map(Path, filter(None, [*files, *folders]))):
        with suppress(OSError):  # clients too pass over what they cannot read
            files_there = sorted(path.glob(_HASHED_NAME)) if path.is_dir() else [path]
            for file in filter(Path.is_file, files_there):
                yield from _certificates_in(file)


def proxy_authority(confdir: Path) -> list[bytes]:
    return _certificates_in(confdir / "mitmproxy-ca.pem")


def write_bundle(confdir: Path, certificates: Iterable[bytes]) -> Path:
    """The file is named after its content, so runs share it and none changes it under another."""
    content = b"".join(certificate + b"\n" for certificate in dict.fromkeys(certificates))
    path = confdir.absolute() / f"toolemu-roots-{hashlib.sha256(content).hexdigest()[:16]}.pem"
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=confdir, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path)
    return path


def _certificates_in(file: Path) -> list[bytes]:
    return [match[0] for match in _CERTIFICATE.finditer(file.read_bytes())]
