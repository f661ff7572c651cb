"""The API server's dry run of each manifest."""
