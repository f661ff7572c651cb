"""What to boost, when to revert it, and what to report. No I/O."""
