"""Raises a pod's CPU at admission, and puts it back in place once the pod has started."""
