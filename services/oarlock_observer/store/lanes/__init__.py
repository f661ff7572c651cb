"""Pods as lanes on a time axis: which lived in a period, and what happened to each."""
