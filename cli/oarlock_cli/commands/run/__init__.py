"""Commands that start or stop a sandbox or a service."""
