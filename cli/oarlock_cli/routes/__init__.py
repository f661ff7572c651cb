"""The work of `oarlock routes`."""
