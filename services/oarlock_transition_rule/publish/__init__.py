"""Showing stored verdicts in the rule set's status and on its pods."""
