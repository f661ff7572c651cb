"""The work of `oarlock plan`."""
