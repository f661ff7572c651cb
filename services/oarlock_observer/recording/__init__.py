"""Writing the history: one transaction for each batch of a feed, and pruning."""
