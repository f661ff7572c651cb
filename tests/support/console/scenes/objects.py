"""A Knative Service with a boost and a rule set, whose Deployment someone has edited by hand."""

import asyncio
from pathlib import Path

import yaml

from oarlock.testing import eventually
from tests.support.observer.observers import Observer

EXAMPLES = Path(__file__).parents[4] / "deploy/examples"
NAMESPACE = "tickets"
SERVICE = "checkout"
REVISION = f"{SERVICE}-00001"
DEPLOYMENT = f"{REVISION}-deployment"
IMAGE = f"registry.example/{SERVICE}:1.0"
EDITED_IMAGE = f"registry.example/{SERVICE}:hotfix"


async def fill(sandbox):
    await asyncio.to_thread(_fill, sandbox)


def _fill(sandbox):
    sandbox.cluster.create_namespace(NAMESPACE)
    boost, rules, service = map(example, ("StartupCPUBoost", "PodTransitionRule", "Service"))
    sandbox.api.create(boost, NAMESPACE)
    eventually(lambda: sandbox.api.get("StartupCPUBoost", SERVICE, NAMESPACE)["status"])
    sandbox.api.create(rules, NAMESPACE)
    sandbox.api.create(service, NAMESPACE)
    wait = ("wait", f"ksvc/{SERVICE}", "--for=condition=Ready", "--timeout=2m", "-n", NAMESPACE)
    sandbox.kubectl(*wait)

    set_image(sandbox, EDITED_IMAGE)
    eventually(lambda: image(sandbox) == IMAGE)
    observer = Observer(sandbox, "observer", NAMESPACE)
    eventually(
        lambda: any(
            change.before == EDITED_IMAGE
            for record in observer.query(source="write", name=DEPLOYMENT)
            for change in record.changes
        )
    )


def image(sandbox):
    deployment = sandbox.api.get("Deployment", DEPLOYMENT, NAMESPACE)
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def set_image(sandbox, name):
    sandbox.kubectl("set", "image", f"deploy/{DEPLOYMENT}", f"*={name}", "-n", NAMESPACE)


def example(kind):
    """That of the demo's `hello`, renamed."""
    for path in sorted(EXAMPLES.glob("*.yaml")):
        for document in yaml.safe_load_all(path.read_text().replace("hello", SERVICE)):
            if document["kind"] == kind:
                return document
    raise LookupError(f"no example is a {kind}")
