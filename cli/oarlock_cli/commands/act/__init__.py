"""Commands that change what a controller does."""
