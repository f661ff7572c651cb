"""Knative Services, and a namespace of them as their user and their deployment tools see it."""

import contextlib
import http.client
import json

from oarlock.testing import eventually
from oarlock.v1.controller_pb2 import OUTCOME_DONE
from tests.support.revision.builders import conditions_of
from tests.support.revision.configurations import template
from tests.support.revision.routes import KSVC, RouteSpace

CONDITIONS = {"ConfigurationsReady", "RoutesReady", "Ready"}


def service(given=None, *traffic, name="web", **metadata):
    # A server-side apply cannot make a filled map empty.
    given = {part: value for part, value in (given or template()).items() if value}
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": name, **metadata},
        "spec": {"template": given} | ({"traffic": list(traffic)} if traffic else {}),
    }


def argo_health(obj):
    """Argo CD reads every condition, and ignores `observedGeneration`."""
    states = {type_: text.partition("/")[0] for type_, text in conditions_of(obj).items()}
    if "False" in states.values():
        return "Degraded"
    return "Healthy" if all(states.get(type_) == "True" for type_ in CONDITIONS) else "Progressing"


def is_current(obj):
    """`kn` and `kubectl wait` pass over a status for which this is false."""
    return obj.get("status", {}).get("observedGeneration") == obj["metadata"]["generation"]


class ServiceSpace(RouteSpace):
    def __init__(self, sandbox, name):
        super().__init__(sandbox, name, KSVC)

    def apply(self, *args, **fields):
        return self.api.apply(service(*args, **fields), self.name)

    def kubectl(self, *arguments):
        return self.sandbox.kubectl("-n", self.name, *arguments).stdout

    def service_key(self, name="web"):
        return f"{self.name}/{KSVC}/{name}"

    def why(self, name="web"):
        return self.sandbox.status("revision", self.service_key(name)).key_status.splitlines()

    def revision_names(self):
        return [obj["metadata"]["name"] for obj in self.api.list("Revision", self.name)]

    def wait_service_quiet(self, name="web"):
        def quiet():
            result = self.sandbox.trigger("revision", self.service_key(name))
            assert (result.outcome, list(result.actions)) == (OUTCOME_DONE, []), result.summary

        eventually(quiet)

    @contextlib.contextmanager
    def every_state(self):
        """Gives a list that, after the block, has each state of the Service `web` within it."""
        path = f"/apis/serving.knative.dev/v1/namespaces/{self.name}/services"
        version = self.api.request("GET", path)["metadata"]["resourceVersion"]
        host = self.api.server.removeprefix("https://")
        connection = http.client.HTTPSConnection(host, context=self.api.tls, timeout=60)
        with contextlib.closing(connection):
            headers = {"Authorization": f"Bearer {self.api.token}"}
            connection.request("GET", f"{path}?watch=1&resourceVersion={version}", headers=headers)
            events, states = connection.getresponse(), []
            yield states
            last = self.get(KSVC)
            while last not in states:
                states.append(json.loads(events.readline())["object"])
