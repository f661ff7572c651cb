"""A real Kubernetes control plane with simulated nodes, and Oarlock's processes around it.

`oarlock.sandbox.stack` starts and stops it. Tests use `oarlock.testing.Sandbox`, which adds calls.
"""
