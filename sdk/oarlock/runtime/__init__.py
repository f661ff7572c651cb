"""Runs a Controller as a process: start-up, the gRPC contract and the webhook server."""
