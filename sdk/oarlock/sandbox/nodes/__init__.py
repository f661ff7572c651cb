"""Simulated nodes: they report what a kubelet would, and run nothing."""
