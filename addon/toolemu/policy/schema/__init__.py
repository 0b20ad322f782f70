"""JSON Schema as clients write it. `policy/validate.py` is the way in."""
