"""Controllers other than the five. Their code may be broken, so only child processes import it."""
