"""What the command and the console show, gathered once for both. Nothing here draws."""
