"""The work of the commands that only look: status, why, timeline and trace."""
