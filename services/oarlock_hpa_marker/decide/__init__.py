"""What to do about a label, and about an update of a replica count. No I/O."""
