"""The timeline of a workload or a node: a summary, and then its records with repeats folded."""
