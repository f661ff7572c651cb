"""Reading what a decision needs from the cluster, and writing the ledger."""
