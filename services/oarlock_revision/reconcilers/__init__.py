"""The outline of one reconcile, for each kind."""
