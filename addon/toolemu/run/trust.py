"""Bundles of root certificates. No system trust store is ever changed.

Each variable gets a bundle of its own, with the roots that its readers trust now, and mitmproxy's CA.
"""

import hashlib
import os
import re
import ssl
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import certifi

DEFAULT_CONFDIR = "~/.mitmproxy"

_REPLACING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")  # a client then trusts no other root
_ADDING = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
# Only these blocks are copied, so a private key in the same file stays where it is.
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[\sA-Za-z0-9+/=]+-----END \1-----")
_HASHED_NAME = "[0-9a-f]" * 8 + ".[0-9]*"  # the only files of a folder that OpenSSL trusts

type Roots = list[bytes]


def roots_by_variable() -> dict[str, Roots]:
    """A variable that is not set stands for what its readers then fall back on."""
    given = _given_roots()
    openssl = given["SSL_CERT_FILE"] if "SSL_CERT_FILE" in given else _system_roots()
    fallbacks = {
        "SSL_CERT_FILE": openssl,
        "CURL_CA_BUNDLE": openssl,
        "CODEX_CA_CERTIFICATE": openssl,
        "REQUESTS_CA_BUNDLE": given.get("CURL_CA_BUNDLE", _roots_at(certifi.where())),
        "NODE_EXTRA_CA_CERTS": [],  # Node keeps its built-in roots
    }
    return fallbacks | given


def upstream_roots() -> Roots:
    """What the proxy trusts on behalf of the command, whose own choice of variable it cannot know.

    Where variables narrow the user's trust, a root has to be in every one of them.
    """
    given = _given_roots()
    if narrowed := [given[name] for name in _REPLACING if name in given]:
        common = set.intersection(*({_unwrapped(root) for root in roots} for roots in narrowed))
        return [root for root in narrowed[0] if _unwrapped(root) in common]
    return _system_roots() + [root for roots in given.values() for root in roots]


def proxy_authority(confdir: Path) -> Roots:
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


def _given_roots() -> dict[str, Roots]:
    return {name: _roots_at(os.environ[name]) for name in (*_REPLACING, *_ADDING) if os.environ.get(name)}


def _system_roots() -> Roots:
    """OpenSSL's defaults. Some builds of Python have none, and their programs use certifi."""
    defaults = ssl.get_default_verify_paths()
    folders = os.environ.get("SSL_CERT_DIR", defaults.openssl_capath).split(os.pathsep)
    roots = [root for path in (defaults.openssl_cafile, *folders) if path for root in _roots_at(path)]
    return roots or _roots_at(certifi.where())


def _roots_at(name: str) -> Roots:
    """From a file or a folder."""
    path, roots = Path(name), []
    for file in [path, *sorted(path.glob(_HASHED_NAME))]:
        with suppress(OSError):  # clients too pass over what they cannot read
            roots += _certificates_in(file) if file.is_file() else []
    return roots


def _certificates_in(file: Path) -> Roots:
    return [match[0] for match in _CERTIFICATE.finditer(file.read_bytes())]


def _unwrapped(certificate: bytes) -> bytes:
    """Two copies of a certificate can differ in their line ends."""
    return b"".join(certificate.split())
