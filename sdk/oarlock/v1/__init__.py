"""Stubs generated from `proto/oarlock/v1` by `make proto`."""
