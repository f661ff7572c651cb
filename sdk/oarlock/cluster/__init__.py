"""A running service's reads from the cluster, and its writes to it."""
