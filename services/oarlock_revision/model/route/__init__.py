"""A Route's settings, and what it sees of the cluster."""
