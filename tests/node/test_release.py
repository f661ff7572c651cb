"""A Knative Service's address, as a client in the cluster sees it."""

import itertools

from oarlock.testing import eventually
from tests.node.site import PATIENCE, run
from tests.node.traffic import calling, web_container

KSVC = "Service.serving.knative.dev"


def test_no_request_fails_through_a_release_a_failed_release_and_a_rollback(suite, namespace):
    api = suite.api

    def apply(container, **spec):
        template = {"spec": {"containers": [container]}}
        head = {"apiVersion": "serving.knative.dev/v1", "kind": "Service"}
        ksvc = head | {"metadata": {"name": "shop"}, "spec": {"template": template, **spec}}
        api.apply(ksvc, namespace)

    def wait_until_ready(status="True"):
        wanted = [f"--for=condition=Ready={status}", f"--timeout={PATIENCE}s"]
        run("kubectl", "wait", "-n", namespace, "ksvc/shop", *wanted)

    def pods_of(revision):
        return api.list("Pod", namespace, labels=f"serving.knative.dev/revision={revision}")

    # These servers stop at once on SIGTERM, so only the order of Oarlock's steps saves a request.
    first, second = web_container("first", linger=0), web_container("second", linger=0)
    apply(first)
    wait_until_ready()
    url = api.get(KSVC, "shop", namespace)["status"]["address"]["url"]

    with calling(suite, namespace, url) as client:
        apply(second)
        wait_until_ready()
        eventually(lambda: not pods_of("shop-00001"), PATIENCE)
        client.wait_for("second")

        crashing = second | {"command": ["false"]}
        apply(crashing)
        wait_until_ready("False")
        client.wait_for("second")

        apply(crashing, traffic=[{"revisionName": "shop-00001", "percent": 100}])
        eventually(lambda: not pods_of("shop-00002"), PATIENCE)
        client.wait_for("first")

        served = [text for text, _ in itertools.groupby(client.answers())]
        assert served == ["first", "second", "first"]
