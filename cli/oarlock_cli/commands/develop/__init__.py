"""Commands for the authors of controllers and of routes files."""
