"""Real coding agents against a scripted gateway. scripts/agents installs them and runs this."""
