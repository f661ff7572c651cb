"""Someone else's mutating webhook, on loopback and for one namespace."""

import base64
import contextlib
import json
import ssl

from aiohttp import web

from oarlock.sandbox.pki import create_pki
from tests.support.background import Background
from tests.support.revision.space import installed


@contextlib.contextmanager
def mutating_deployments(space, directory, operations, patch):
    """Answers each of these operations on a Deployment with the same JSON Patch."""

    async def answer(request):
        review = await request.json()
        verdict = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        verdict["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        return web.json_response(review | {"response": verdict})

    async def listen():
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(directory / "pki/tls.crt", directory / "pki/tls.key")
        runner = web.ServerRunner(web.Server(answer), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner

    create_pki(directory / "pki")
    with Background() as background, contextlib.ExitStack() as stack:
        runner = background.run(listen())
        stack.callback(lambda: background.run(runner.cleanup()))
        rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}
        webhook = {
            "name": "neighbour.example.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [rule | {"operations": operations}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{runner.addresses[0][1]}",
                "caBundle": base64.b64encode((directory / "pki/ca.crt").read_bytes()).decode(),
            },
        }
        configuration = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": space.name},
            "webhooks": [webhook],
        }
        with installed(space.api, configuration):
            yield
