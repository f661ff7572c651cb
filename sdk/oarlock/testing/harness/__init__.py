"""Tests of a controller with no cluster. `api` has the class that a test uses."""
