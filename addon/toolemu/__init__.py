"""Tool calling for any chat model. `toolemu.parse` is the public Python API."""
