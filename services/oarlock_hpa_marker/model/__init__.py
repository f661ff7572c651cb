"""Autoscalers, and the kinds that they can scale. No I/O."""
