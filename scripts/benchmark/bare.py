"""The addon of the bare mitmdump, which only keeps streams streaming."""

from mitmproxy import http


def responseheaders(flow: http.HTTPFlow) -> None:
    if flow.response:
        flow.response.stream = True
