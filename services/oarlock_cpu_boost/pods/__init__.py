"""Writes to pods: reverting a boost, and boosting again after a restart."""
