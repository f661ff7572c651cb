"""A Revision as typed values: its checked spec, its status and what exists of it. No I/O."""
