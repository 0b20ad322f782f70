"""The decisions: which calls may be delivered, and when to ask again."""
