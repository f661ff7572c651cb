"""The shared watches, what they hold, and who depends on it."""
