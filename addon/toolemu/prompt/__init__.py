"""Everything that the model is told."""
