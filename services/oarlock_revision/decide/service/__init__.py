"""The children and the status of a Knative Service."""
