"""The work of `oarlock plan drain`."""
