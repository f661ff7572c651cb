"""Rule sets, the ledger, pods and their owners as parsed values. No I/O."""
