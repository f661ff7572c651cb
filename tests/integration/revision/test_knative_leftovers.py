"""Taking over the objects of a Knative that has been removed."""

import pytest

from oarlock.testing import eventually
from tests.support.revision.configurations import template
from tests.support.revision.leftovers import ADDRESSES, OLD, SERVING, leave_a_service
from tests.support.revision.routes import KSVC, ROUTE
from tests.support.revision.services import ServiceSpace, service
from tests.support.revision.space import NAME, served_kind

pytestmark = pytest.mark.slow


def test_they_are_unharmed_until_a_release_takes_over(sandbox_factory):
    settings = {"min-non-active-revisions": "0", "max-non-active-revisions": "0"}
    sandbox = sandbox_factory(services=[NAME], settings={NAME: settings | {"drain-period": "1s"}})
    left = {}
    with served_kind(sandbox.api, "PodAutoscaler", "autoscaling.internal.knative.dev"):
        eventually(lambda: sandbox.status(NAME).observing_reason)
        for name, address in ADDRESSES.items():
            sandbox.kubectl("create", "namespace", name)
            space = ServiceSpace(sandbox, name)
            left[space] = leave_a_service(space, address)

    for space, address in left.items():
        space.wait_route("Unknown/RevisionMissing", [f"{SERVING}=100"])
        space.wait_route_quiet()
        space.wait_service_quiet()
        assert space.revision_names() == [OLD, SERVING]
        assert space.get("Service")["spec"] == address
        assert space.deployment(SERVING)["metadata"]["generation"] == 1

    released, handed_over = left
    released.patch(KSVC, "web", {"spec": service(template(2))["spec"]})
    handed_over.delete("Deployment", f"{SERVING}-deployment")
    for space, name in ((released, "web-00002"), (handed_over, SERVING)):
        space.wait_route(traffic=[f"{name}=100"])
        found = space.get("Service")["spec"]
        assert (space.selected(), found["type"]) == (name, "ClusterIP")
        assert found["clusterIP"] != "None"
        assert [(port["port"], port.get("appProtocol")) for port in found["ports"]] == [(80, None)]

    released.delete(KSVC, "web")
    eventually(lambda: "deletionTimestamp" in released.get(ROUTE)["metadata"])
    released.apply()
    eventually(lambda: "its finalizer routes.serving.knative.dev" in str(released.get(KSVC)))
    released.patch(ROUTE, "web", {"metadata": {"finalizers": None}})
    released.wait_route(traffic=[f"{SERVING}=100"])
