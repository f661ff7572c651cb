"""The `oarlock` command. Start reading at `main`."""
