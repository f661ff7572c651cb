"""A durable history of pod transitions and Events, delivered to sinks."""
