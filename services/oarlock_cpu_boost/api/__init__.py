"""What the service serves: two admission webhooks, and metrics."""
