"""Where a Route sends traffic, and what it owns to do so."""
