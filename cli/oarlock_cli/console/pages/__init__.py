"""A module for each page. `routes` gives each its path."""
