"""What a command prints: pages for a person, and JSON for a script."""
