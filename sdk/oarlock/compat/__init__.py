"""Keeps the names of earlier releases working. New code needs nothing from here."""
