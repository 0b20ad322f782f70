"""A finished exchange, kept and read again. docs/workbench.md describes the file format.

transcript  the exchange as plain data     redact   less its credentials
flowfile    to and from mitmproxy flows    folder   the capture folder and its writer
meaning     what a reply's bytes say       layout   all of it as text, for `show` and the view
"""
