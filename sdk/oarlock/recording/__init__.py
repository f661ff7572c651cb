"""One dry run, saved with all that it read, and run again with no cluster."""
