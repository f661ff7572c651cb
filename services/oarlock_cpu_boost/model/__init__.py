"""Boosts, pods, LimitRanges and quotas, parsed and checked. No I/O."""
