"""The data: decoded changes, records, and the summaries that are kept of each object."""
