"""Tools for looking into gateways and replies. Nothing here runs inside the proxy's request path."""
