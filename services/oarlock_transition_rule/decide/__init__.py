"""Pure functions from what was read to a new ledger, verdicts and a status."""
