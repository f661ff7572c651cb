"""The timeline of a workload or a node, for a terminal."""
