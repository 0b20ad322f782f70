"""The decisions: which calls may be delivered, when to ask again, and what an endpoint can do."""
