"""From a pod to its boost's figures: what admission notes, what follows, and how it is summed."""
