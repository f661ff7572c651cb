"""The Boosts page."""
