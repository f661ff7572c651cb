"""What a process has written, kept until the observer has stored it."""
