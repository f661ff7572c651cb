"""Who may call the installed suite through `kubectl port-forward`."""

import contextlib
import functools

import pytest

from tests.node.site import WORKLOAD
from tests.support.security.contract import AccessContract, Tenants


@pytest.fixture(scope="module")
def tenants(suite):
    with contextlib.ExitStack() as stack:
        dial = functools.cache(lambda name: stack.enter_context(suite.channel(name)))
        tenants = Tenants(suite.cluster, dial, {"name": "app", **WORKLOAD})
        yield tenants
    for namespace in (tenants.own, tenants.other):
        suite.api.delete("Namespace", namespace)


class TestAccess(AccessContract):
    pass
