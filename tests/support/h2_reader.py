"""An HTTP/2 client that admits none of its reply."""

import json
import socket
import ssl
from contextlib import contextmanager

import h2.connection
import h2.settings


@contextmanager
def shut_window(port, authority, path, body):
    """Posts `body`, and stays connected for as long as the block lasts."""
    tls = ssl.create_default_context(cafile=authority)
    tls.set_alpn_protocols(["h2"])
    client = h2.connection.H2Connection()
    client.initiate_connection()
    client.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
    headers = {":method": "POST", ":scheme": "https", ":authority": "localhost", ":path": path}
    client.send_headers(1, headers.items())
    client.send_data(1, json.dumps(body).encode(), end_stream=True)
    with tls.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost") as wire:
        wire.sendall(client.data_to_send())
        yield
