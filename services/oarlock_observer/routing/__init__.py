"""Which receivers get which records, in kubernetes-event-exporter's file format."""
