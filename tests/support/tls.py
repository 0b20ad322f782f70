"""A certificate for localhost, from an authority that exists only for one test run."""

import ssl

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from mitmproxy import certs


def server_context(folder):
    """The context for a gateway, and the file of the authority that vouches for it."""
    store = certs.CertStore.from_store(folder, "gateway", 2048)
    entry = store.get_cert("localhost", [x509.DNSName("localhost")])
    key = entry.privatekey.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "localhost.pem").write_bytes(key + entry.cert.to_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "localhost.pem")
    return context, folder / "gateway-ca-cert.pem"
