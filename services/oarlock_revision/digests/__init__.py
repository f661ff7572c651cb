"""Pinning image tags to digests, by asking their registries."""
