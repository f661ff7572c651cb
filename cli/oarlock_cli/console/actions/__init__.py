"""A module for each thing that the console can do to the cluster."""
