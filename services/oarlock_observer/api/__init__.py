"""What callers can ask: the RPCs of ObserverService, and the details in Status."""
