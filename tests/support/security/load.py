"""Keeping reconciles going while credentials change."""

import contextlib
import secrets
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

from cryptography import x509

from oarlock.settings import split_address
from tests.support.security import rpcs
from tests.support.story import MARKED


def autoscaled(name):
    """A Deployment with no pods, and its autoscaler."""
    metadata, labels = {"name": name}, {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    target = {"apiVersion": "apps/v1", "kind": "Deployment"}
    autoscaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    target_spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    autoscaler_spec = {"scaleTargetRef": target | metadata, "maxReplicas": 2}
    return [
        {**target, "metadata": metadata, "spec": target_spec},
        {**autoscaler, "metadata": metadata, "spec": autoscaler_spec},
    ]


class Load:
    """Takes a target's label away and triggers it, so that each round reads and writes."""

    def __init__(self, api, namespace, channel, token):
        self.rounds = 0
        self._api, self._namespace, self._channel, self._token = api, namespace, channel, token
        self._name = f"load-{secrets.token_hex(3)}"
        self._stop = threading.Event()
        for obj in autoscaled(self._name):
            api.create(obj, namespace)

    @contextlib.contextmanager
    def running(self):
        """Raises at the end if any round failed."""
        with ThreadPoolExecutor(1) as pool:
            self._work = pool.submit(self._run)
            try:
                yield
            finally:
                self._stop.set()
        self._work.result()

    def passed(self, rounds):
        if self._work.done():
            raise RuntimeError("the load has failed") from self._work.exception()
        return self.rounds >= rounds

    def _run(self):
        key = f"{self._namespace}/Deployment.apps/{self._name}"
        request = {"controller": "hpa-marker", "key": key}
        unmark = {"metadata": {"labels": {MARKED: None}}}
        while not self._stop.wait(0.1):
            self._api.patch("Deployment", self._name, self._namespace, unmark)
            answer = rpcs.call(self._channel, "GatewayService/Trigger", request, self._token)
            assert "OUTCOME_DONE" in answer.text, answer
            self.rounds += 1


def served_certificate(address):
    """Only read here. The calls beside it are what verify it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2", "http/1.1"])
    with (
        socket.create_connection(split_address(address), 60) as plain,
        context.wrap_socket(plain) as connection,
    ):
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))
