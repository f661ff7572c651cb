"""One file for each command: its arguments and help. Each imports its work only when it runs."""
