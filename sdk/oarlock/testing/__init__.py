"""Tests against a real control plane.

Put `pytest_plugins = ["oarlock.testing.plugin"]` in the top conftest.py for the fixtures.
"""

from oarlock.sandbox.api import Api, ApiError
from oarlock.sandbox.errors import SandboxError
from oarlock.sandbox.options import SERVICES
from oarlock.testing.polling import consistently, eventually
from oarlock.testing.sandbox import Sandbox

__all__ = ["SERVICES", "Api", "ApiError", "Sandbox", "SandboxError", "consistently", "eventually"]
