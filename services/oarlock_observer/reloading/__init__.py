"""Following the routes file, and putting a new version of it into force."""
