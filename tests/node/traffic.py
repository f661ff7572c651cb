"""A small web server, and a client in the cluster that calls it without a pause."""

import contextlib
import itertools
import secrets

from oarlock.testing import eventually
from tests.node.rig import images
from tests.node.site import PATIENCE, run

PORT = 8080
START_SECONDS = 12
LINGER_SECONDS = 5
"""Long enough for kube-proxy to stop sending requests, and too short for a successor to start."""

_FAILED = "failed: "
_CALL_FOR_EVER = f"""
trap exit TERM
exec 2>/dev/null
while true; do
    answer=$(timeout 10 wget -q -O - "$0" 2>&1) && [ "$answer" ] || answer="{_FAILED}$answer"
    echo $answer
    usleep 50000
done
"""


def web_container(text="hello", *, linger=LINGER_SECONDS):
    """It answers with the text. It is slow to start, so that a gap in its pods is a long one."""
    env = {"TEXT": text, "START_SECONDS": START_SECONDS, "LINGER_SECONDS": linger}
    return {
        "name": "web",
        "image": images.WEB,
        "env": [{"name": name, "value": str(value)} for name, value in env.items()],
        "ports": [{"containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
    }


def serve_web(site, namespace, name="web"):
    """A Deployment of one replica, labelled `app: NAME`, and its Service. Returns the URL."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [web_container()]}}
    deployment = {"selector": {"matchLabels": labels}, "template": template}
    service = {"selector": labels, "ports": [{"port": 80, "targetPort": PORT}]}
    for version, kind, spec in (("apps/v1", "Deployment", deployment), ("v1", "Service", service)):
        obj = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        site.api.create(obj, namespace)
    return f"http://{name}.{namespace}.svc.cluster.local"


class Client:
    """Each request has a connection of its own, and is never retried."""

    def __init__(self, namespace, pod):
        self._command = ("kubectl", "logs", "-n", namespace, pod)

    def answers(self):
        """One for each request, in order, from the first that succeeded."""
        return list(itertools.dropwhile(_is_failure, run(*self._command).splitlines()))

    def failures(self):
        return list(filter(_is_failure, self.answers()))

    def wait_for(self, text="hello", times=50):
        """Until this many new requests in a row have got the text."""
        before = len(self.answers())
        eventually(lambda: self.answers()[before:][-times:] == [text] * times, PATIENCE)


@contextlib.contextmanager
def calling(site, namespace, url):
    """Yields a Client, once a request has succeeded. Its pod is labelled `app: client`."""
    name = f"client-{secrets.token_hex(3)}"
    command = ["sh", "-c", _CALL_FOR_EVER, url]
    spec = {"containers": [{"name": "client", "image": images.BUSYBOX, "command": command}]}
    metadata = {"name": name, "labels": {"app": "client"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    site.api.create(pod, namespace)
    try:
        client = Client(namespace, name)
        eventually(client.answers, PATIENCE)
        yield client
    finally:
        site.api.delete("Pod", name, namespace)


def _is_failure(answer):
    return answer.startswith(_FAILED.strip())
