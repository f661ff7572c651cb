"""The work of `oarlock doctor`: it learns what is installed, and runs the checks on that."""
