"""Other software in the admission chain of one namespace: a later webhook, and a policy."""

import base64
import json
import ssl
from contextlib import contextmanager

from aiohttp import web

from oarlock.testing import ApiError, eventually
from tests.support.background import Background

SETS = "example.test/sets"
"""A pod's annotation: JSON of the resources that the webhook gives its first container."""

_API_VERSION = "admissionregistration.k8s.io/v1"
_POD_CREATION = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "operations": ["CREATE"],
    "resources": ["pods"],
}


def sets(**resources):
    """Annotations that ask the webhook for values: `sets(requests={"cpu": "900m"})`."""
    return {SETS: json.dumps(resources)}


@contextmanager
def mutating_webhook(sandbox, namespace, requests, patch_for):
    """Answers the rule `requests` with the JSON Patch `patch_for(obj)`, after Oarlock's webhooks.

    It fails closed. Admission starts to call it, and stops, a moment late.
    """
    pki = sandbox.cluster.control_plane.pki
    with Background() as background:
        runner = background.run(_serve(pki, patch_for))
        webhook = {
            "name": "neighbour.example.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "rules": [requests],
            "namespaceSelector": _only(namespace),
            "clientConfig": {
                "url": f"https://127.0.0.1:{runner.addresses[0][1]}/",
                "caBundle": base64.b64encode((pki / "ca.crt").read_bytes()).decode(),
            },
        }
        # Configurations are called in the order of their names.
        configuration = _new("MutatingWebhookConfiguration", f"zz-{namespace}", webhooks=[webhook])
        try:
            with _installed(sandbox, configuration):
                yield
        finally:
            background.run(runner.cleanup())


@contextmanager
def resizing_webhook(sandbox, namespace):
    """Sets resources after Oarlock's webhooks have run, as the VPA's does. It fails closed."""
    with mutating_webhook(sandbox, namespace, _POD_CREATION, _resize_patch):
        probe = _probe("1m", sets(requests={"memory": "1Mi"}))
        eventually(lambda: _resources(sandbox, namespace, probe)["requests"]["memory"])
        yield


@contextmanager
def validating_policy(sandbox, namespace, requests, expression, message):
    """Admission applies it, and drops it, a moment late."""
    name = f"policy-{namespace}"
    policy = {
        "matchConstraints": {"resourceRules": [requests], "namespaceSelector": _only(namespace)},
        "validations": [{"expression": expression, "message": message}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    with (
        _installed(sandbox, _new("ValidatingAdmissionPolicy", name, spec=policy)),
        _installed(sandbox, _new("ValidatingAdmissionPolicyBinding", name, spec=binding)),
    ):
        yield


@contextmanager
def limit_policy(sandbox, namespace, cores):
    """A ValidatingAdmissionPolicy that refuses any container with a CPU limit above this."""
    message = f"CPU limits are capped at {cores}"
    rule = (
        "object.spec.containers.all(c, !has(c.resources.limits) || !('cpu' in c.resources.limits)"
        f" || quantity(c.resources.limits.cpu).compareTo(quantity('{cores}')) <= 0)"
    )

    def refuses():
        try:
            _resources(sandbox, namespace, _probe(f"{cores * 1000 + 1}m"))
        except ApiError as error:
            return message in error.message
        return False

    with validating_policy(sandbox, namespace, _POD_CREATION, rule, message):
        eventually(refuses)
        yield


async def _serve(pki, patch_for):
    async def admit(http):
        review = await http.json()
        request = review.pop("request")
        patch = patch_for(request["object"])
        review["response"] = {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        return web.json_response(review)

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pki / "tls.crt", pki / "tls.key")
    app = web.Application()
    app.router.add_post("/", admit)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    return runner


def _resize_patch(pod):
    resources = pod["spec"]["containers"][0]["resources"]
    for side, values in json.loads(pod["metadata"].get("annotations", {}).get(SETS, "{}")).items():
        resources[side] = resources.get(side, {}) | values
    return [{"op": "add", "path": "/spec/containers/0/resources", "value": resources}]


@contextmanager
def _installed(sandbox, obj):
    sandbox.api.create(obj)
    try:
        yield
    finally:
        sandbox.api.delete(obj["kind"], obj["metadata"]["name"])


def _new(kind, name, **body):
    return {"apiVersion": _API_VERSION, "kind": kind, "metadata": {"name": name}, **body}


def _only(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def _probe(limit, annotations=None):
    container = {
        "name": "app",
        "image": "example.test/app",
        "resources": {"limits": {"cpu": limit}},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "probe", "annotations": annotations or {}},
        "spec": {"containers": [container]},
    }


def _resources(sandbox, namespace, pod):
    return sandbox.api.create(pod, namespace, dry_run=True)["spec"]["containers"][0]["resources"]
