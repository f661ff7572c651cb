"""Plans: what the controllers would do, found by dry runs over a private overlay of the cache."""
