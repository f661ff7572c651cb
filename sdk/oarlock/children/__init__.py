"""The objects that a controller makes for an owner: who owns one, and how it is repaired."""
