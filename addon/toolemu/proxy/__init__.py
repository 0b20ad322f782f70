"""The mitmproxy side: the addon, and the driver that does an exchange's I/O."""
