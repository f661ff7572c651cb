"""The keys of the sinks for particular services."""
