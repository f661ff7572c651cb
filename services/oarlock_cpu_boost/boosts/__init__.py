"""Writes to StartupCPUBoosts: their counts and their conditions."""
