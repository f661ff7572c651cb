"""Dispatching over one open stream to a replica, and answering its reads there."""
