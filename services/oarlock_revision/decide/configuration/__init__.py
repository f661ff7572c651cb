"""What a Configuration makes, which of its Revisions run, and which are deleted."""
