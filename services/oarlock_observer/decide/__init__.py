"""Pure functions that compare an object with its summary, and say what is new."""
