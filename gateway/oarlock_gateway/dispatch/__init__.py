"""From a changed object to a reconcile on one of a controller's replicas."""
