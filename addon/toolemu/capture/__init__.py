"""A finished exchange, kept and read again. docs/workbench.md describes the file format.

transcript   the exchange as plain data
flowfile     a transcript to and from mitmproxy flows
folder       the capture folder and its writer
credentials  which parts of a message may hold a credential
redact       a transcript without its credentials
scrub        a transcript without its conversation, too
fold         what a reply's bytes say
render       a transcript as text, for `show` and the view
replay       a transcript, run again
"""
