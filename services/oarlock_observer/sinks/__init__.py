"""Delivery: a worker for each receiver, and the kinds of sink that it can send to."""
