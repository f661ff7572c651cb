"""`oarlock events`: searching the history, and following it."""
