"""The forecast of a drain. Start at `waves`."""
