"""The web console that `oarlock ui` serves."""
