"""What controllers wrote outlives the gateway, and `why` shows it."""

import json
import signal

import pytest

from oarlock.testing import eventually
from oarlock.v1.observer_pb2 import QueryRequest
from tests.support import release
from tests.support.cli.user import User
from tests.support.observer.observers import Observer
from tests.support.revision.builders import IMAGE, container, revision

pytestmark = pytest.mark.slow

DEPLOYMENT = "web-deployment"
SECRETS = ("planted-in-the-revision", "planted-by-hand", "planted-as-an-argument")


class Shop:
    """A Revision with secrets, in a sandbox of its own."""

    def __init__(self, sandbox):
        self.sandbox, self.user = sandbox, User.of(sandbox)
        self.namespace = sandbox.create_namespace()
        self.observer = Observer(sandbox, "observer", self.namespace)
        app = container(env=[{"name": "PASSWORD", "value": SECRETS[0]}])
        sandbox.api.create(revision(containers=[app]), self.namespace)
        self.container = eventually(self.app)["name"]

    def app(self):
        deployment = self.sandbox.api.get("Deployment", DEPLOYMENT, self.namespace)
        return deployment["spec"]["template"]["spec"]["containers"][0]

    def edit(self, image):
        app = {"name": self.container, "image": image, "args": [f"--token={SECRETS[2]}"]}
        app["env"] = [{"name": "PASSWORD", "value": SECRETS[1]}]
        patch = json.dumps({"spec": {"template": {"spec": {"containers": [app]}}}})
        self.sandbox.kubectl("patch", "deploy", DEPLOYMENT, "-n", self.namespace, "-p", patch)

    def edit_and_see_repaired(self, image):
        self.edit(image)
        eventually(lambda: self.app()["image"] == IMAGE)

    def repairs(self):
        """The images that the history says were replaced."""
        records = self.observer.query(source="write", name=DEPLOYMENT, reason="patch")
        images = [c.before for each in records for c in each.changes if c.path.endswith(".image")]
        return list(dict.fromkeys(images))  # a write that got no answer may be made again

    def gaps(self):
        request = QueryRequest(source="gap", kind="Write", include=["write"])
        return list(self.observer.stub.Query(request, timeout=90).records)

    def why(self, what=f"deploy/{DEPLOYMENT}"):
        return self.user.sees("why", what, "-n", self.namespace)

    def why_json(self):
        return self.user.json("why", f"deploy/{DEPLOYMENT}", "-n", self.namespace)

    def wait_for_gateway(self):
        self.sandbox.wait_ready("gateway")
        eventually(lambda: self.sandbox.inspect("revision", f"{self.namespace}/web").runs)


@pytest.fixture
def shop(sandbox_factory):
    return Shop(sandbox_factory(services=["revision", "observer"]))


def test_why_names_a_repaired_image_after_the_gateway_is_killed(shop):
    sandbox = shop.sandbox
    shop.edit_and_see_repaired("registry.example/by-hand:2")
    sandbox.kill("gateway", signal.SIGKILL)
    shop.wait_for_gateway()
    eventually(shop.repairs)

    path = f"spec.template.spec.containers[{shop.container}]"
    seen = shop.why()
    assert "revision changed it, for Revision/web: update the Deployment web-deployment" in seen
    assert f"changed {path}.image from registry.example/by-hand:2 to {IMAGE}" in seen
    assert f"changed {path}.env[PASSWORD].value " in seen
    assert f"revision changed Deployment/{DEPLOYMENT}" in shop.why("revision/web")

    data = shop.why_json()
    assert data.pop("boost") is None  # only a pod has one
    assert data.keys() == {"object", "exists", "relations", "transitions", "down", "history"}
    assert not any(relation["wrote"] for relation in data["relations"])
    trace_id = data["history"]["writes"][0]["details"]["traceId"]
    assert sandbox.logs("revision", msg="write", object=data["object"], trace_id=trace_id)
    assert f"Trace {trace_id}" in seen

    # Nobody is there to hear of this one: the service keeps it.
    with sandbox.stopped("observer", "gateway", how=signal.SIGKILL):
        shop.edit("registry.example/by-hand:3")
        key = f"{shop.namespace}/web"
        eventually(lambda: sandbox.reconcile("revision", key) and shop.app()["image"] == IMAGE)
    eventually(lambda: len(shop.repairs()) > 1)
    assert shop.repairs() == ["registry.example/by-hand:2", "registry.example/by-hand:3"]
    assert shop.gaps() == []

    # Every write in the service's log but for Events is there once, also those that it held back.
    shop.wait_for_gateway()
    sandbox.stop("revision")
    logged = [
        each
        for each in sandbox.logs("revision", msg="write")
        if "/Event/" not in each["object"] and each.get("error") in (None, "CancelledError")
    ]

    def all_are_stored():
        records = shop.observer.query(source="write")
        assert sum(int(each.details.get("count", 1)) for each in records) == len(logged)
        assert shop.observer.details()["feed.Write.journals"] == "0"

    eventually(all_are_stored)

    files = (sandbox.dir / "observer").glob("history.db*")
    stored = b"".join(file.read_bytes() for file in files).decode(errors="replace")
    assert "by-hand:3" in stored
    for text in (stored, seen, json.dumps(shop.why_json()["history"])):
        assert [secret for secret in SECRETS if secret in text] == []


def test_why_says_what_it_cannot_remember_in_any_mix_of_releases(shop):
    sandbox = shop.sandbox
    with sandbox.stopped("observer"):
        shop.edit_and_see_repaired("registry.example/by-hand:2")
        seen = shop.why()
        assert "it, for Revision/web Now web is" in seen
        assert "Earlier writes are not shown" in seen
        assert not shop.why_json()["history"]["available"]
    eventually(lambda: shop.repairs() == ["registry.example/by-hand:2"])

    with sandbox.changed("gateway", env=release.environment()):
        eventually(lambda: "The latest writes may be missing" in shop.why())

    # It keeps no journal, so the gateway takes its actions, which do not say what was there before.
    with sandbox.changed("revision", env=release.environment()):
        shop.edit_and_see_repaired("registry.example/by-hand:3")
        eventually(lambda: len(shop.repairs()) == 2)
        assert f".image to {IMAGE}" in shop.why().partition(" from registry.example/by-hand:2")[0]
        assert not any(secret in str(shop.observer.query(source="write")) for secret in SECRETS)

    older = {"database": sandbox.dir / "observer" / "older.db"}
    sandbox.restart("observer", older, env=release.environment())
    eventually(lambda: "the observer is of an older release" in shop.why())
