"""Plain data and text. Nothing here imports another package of ours."""
