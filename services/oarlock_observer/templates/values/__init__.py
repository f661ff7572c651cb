"""Go's values, and the ways in which Go writes them."""
