"""Knative Services, with their Revisions and their traffic."""
