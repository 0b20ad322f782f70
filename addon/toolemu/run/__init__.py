"""Put an unmodified program behind the proxy: what `toolemu run` and `toolemu env` are made of."""
