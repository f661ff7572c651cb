"""The work of the commands that change a cluster: reconcile, pause, resume and cleanup."""
