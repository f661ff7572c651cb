"""A process loads this package only in a pod. The figures for memory must count it."""

import kubernetes.aio.config  # noqa: F401
