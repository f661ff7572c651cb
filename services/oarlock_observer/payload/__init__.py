"""A record as kubernetes-event-exporter would have it: as JSON, and as a template's context."""
