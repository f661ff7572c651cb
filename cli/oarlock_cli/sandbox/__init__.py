"""The work of `oarlock up`: it keeps a sandbox running, and tells the user how to use it."""
