"""The sinks for stores of logs and metrics."""
