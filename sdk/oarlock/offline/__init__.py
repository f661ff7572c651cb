"""A controller's service with no cluster: an API server in memory, and a loop on virtual time."""
