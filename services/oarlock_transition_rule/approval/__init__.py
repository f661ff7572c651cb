"""Calls to approval servers: the wire format, the HTTP client and the background worker."""
