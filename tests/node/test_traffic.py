"""The client of the other tests does notice a gap."""

from oarlock.testing import eventually
from tests.node.site import PATIENCE
from tests.node.traffic import calling, serve_web


def test_requests_fail_when_nothing_protects_the_only_pod(site, namespace):
    with calling(site, namespace, serve_web(site, namespace)) as client:
        client.wait_for()
        assert not client.failures()

        (pod,) = site.api.list("Pod", namespace, labels="app=web")
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        site.api.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)

        eventually(client.failures, PATIENCE)
        client.wait_for()
