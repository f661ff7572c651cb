"""Other projects' samples, which are not kept in this repository."""

import os

import pytest

UPSTREAM = os.getenv("OARLOCK_UPSTREAM")
"""A directory with a folder of samples for each service."""

UPSTREAM_MARKS = [
    pytest.mark.slow,
    pytest.mark.skipif(not UPSTREAM, reason="OARLOCK_UPSTREAM names no directory of samples"),
]
