"""Keeps the figures: follows pods, stores what they show, and exports it."""
