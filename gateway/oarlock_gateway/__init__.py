"""The gateway: shared watches, a cache with tracked reads, and a queue per controller."""
