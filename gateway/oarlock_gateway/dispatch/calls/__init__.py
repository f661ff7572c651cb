"""Calling a controller: its replicas, what they describe, and each Reconcile call."""
