"""`toolemu tune`: find the style in which a model does best."""
