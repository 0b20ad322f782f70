"""`toolemu probe`: what an endpoint does with tools, JSON mode, the system role and markers."""
