"""Runs Knative Revisions on a cluster that has no Knative."""
