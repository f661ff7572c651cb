"""One namespace of Revisions, as their user sees it."""

import contextlib
import json
import re

from oarlock.objects import condition, is_terminating
from oarlock.testing import ApiError, eventually
from oarlock.v1.controller_pb2 import OUTCOME_DONE
from tests.support.revision.builders import conditions_of, on_node, revision

NAME = "revision"
ACCOUNT = "oarlock-revision"
HPA = "HorizontalPodAutoscaler"
CHILDREN = ("Deployment", "Service", HPA)
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}
SERVING = dict.fromkeys(("Ready", "ResourcesAvailable", "ContainerHealthy", "Active"), "True")


class Space:
    def __init__(self, sandbox, name):
        self.sandbox, self.api, self.name = sandbox, sandbox.api, name

    def key(self, name="web"):
        return f"{self.name}/{name}"

    def create(self, obj):
        return self.api.create(obj, self.name)

    def add(self, name="web", **fields):
        return self.create(revision(name, **fields))

    def run(self, name="web", **fields):
        self.add(name, **fields)
        return self.wait(name, **SERVING)

    def get(self, kind="Revision", name="web"):
        return self.api.get(kind, name, self.name)

    def deployment(self, name="web"):
        return self.get("Deployment", f"{name}-deployment")

    def patch(self, kind, name, patch, **options):
        return self.api.patch(kind, name, self.name, patch, **options)

    def delete(self, kind, name):
        self.api.delete(kind, name, self.name)

    def annotate(self, annotations, name="web"):
        return self.patch("Revision", name, {"metadata": {"annotations": annotations}})

    def children(self, name="web", kinds=CHILDREN):
        selector = f"serving.knative.dev/revision={name}"
        found = (obj for kind in kinds for obj in self.api.list(kind, self.name, labels=selector))
        return {obj["kind"]: obj for obj in found}

    def pods(self, selector="serving.knative.dev/revision=web"):
        found = self.api.list("Pod", self.name, labels=selector)
        return [pod for pod in found if not is_terminating(pod)]

    def tell_pods(self, selector="serving.knative.dev/revision=web", **node):
        for pod in eventually(lambda: self.pods(selector)):
            patch = {"metadata": {"annotations": on_node(**node)}}
            self.patch("Pod", pod["metadata"]["name"], patch)

    def wait(self, name="web", /, **wanted):
        """Until the conditions of these types read as `Status/Reason`. Returns the Revision."""

        def matches():
            found = conditions_of(obj := self.get(name=name))
            assert {type_: found.get(type_) for type_ in wanted} == wanted, obj.get("status")
            return obj

        return eventually(matches)

    def wait_message(self, text, name="web"):
        def says():
            obj = self.get(name=name)
            assert text in (condition(obj, "Ready") or {}).get("message", "")
            return obj

        return eventually(says)

    def wait_replicas(self, count, name="web"):
        def reached():
            status = self.get(name=name)["status"]
            assert (status["actualReplicas"], status["desiredReplicas"]) == (count, count)

        eventually(reached)

    def wait_quiet(self, name="web", outcome=OUTCOME_DONE):
        """Until a pass writes nothing. A controller that always finds drift never gets there."""

        def quiet():
            result = self.sandbox.trigger(NAME, self.key(name))
            assert (result.outcome, list(result.actions)) == (outcome, []), result.summary
            return result

        return eventually(quiet)

    def explain(self, name="web"):
        return self.sandbox.status(NAME, self.key(name)).key_status

    def events(self, name="web"):
        selector = f"involvedObject.kind=Revision,involvedObject.name={name}"
        found = self.api.list("Event", self.name, fields=selector)
        return sorted((event["type"], event["reason"], event["count"]) for event in found)

    def writes(self, since=0, **fields):
        return self.sandbox.audit.writes(since, account=ACCOUNT, namespace=self.name, **fields)

    def limit(self, hard):
        """A quota, once it is in force."""
        metadata, spec = {"name": "limit"}, {"hard": hard}
        self.create(
            {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec}
        )
        eventually(lambda: self.get("ResourceQuota", "limit")["status"]["used"])

    def enforce(self, level):
        """A Pod Security level, once it is in force."""
        labels = {"pod-security.kubernetes.io/enforce": level}
        self.api.patch("Namespace", self.name, "", {"metadata": {"labels": labels}})
        self.wait_refused(bare_pod(securityContext={"privileged": True}))

    def admits(self, pod):
        try:
            return bool(self.api.create(pod, self.name, dry_run=True))
        except ApiError as error:
            if error.code != 403:
                raise
            return False

    def wait_refused(self, obj):
        """Until admission, which learns of new rules a moment late, refuses this object."""

        def refused():
            try:
                self.api.create(obj, self.name, dry_run=True)
            except ApiError as error:
                return error
            return None

        return eventually(refused)


def end_state_of(space, name="web"):
    """A Revision's status and children, without what differs from one run to the next."""
    found, children = space.get(name=name), space.children(name)
    status = found["status"] | {"conditions": conditions_of(found)}
    status["annotations"].pop("oarlock.dev/waiting-since", None)
    for kind, child in children.items():
        metadata = child["metadata"]
        metadata["annotations"].pop("deployment.kubernetes.io/revision", None)
        children[kind] = {
            "spec": {k: v for k, v in child["spec"].items() if not k.startswith("clusterIP")},
            **{k: metadata[k] for k in ("name", "labels", "annotations", "ownerReferences")},
        }
    text = json.dumps({"status": status, **children}).replace(found["metadata"]["uid"], "UID")
    return json.loads(re.sub("sha256:[0-9a-f]{64}", "DIGEST", text))


def message(obj):
    return condition(obj, "Ready")["message"]


def bare_pod(**fields):
    spec = {"containers": [{"name": "app", "image": "registry.example/app", **fields}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}


@contextlib.contextmanager
def installed(api, obj):
    """A cluster-scoped object, for the length of the block."""
    kind, name = obj["kind"], obj["metadata"]["name"]
    api.create(obj)
    try:
        yield
    finally:
        api.delete(kind, name)
        eventually(lambda: not api.find(kind, name))


@contextlib.contextmanager
def served_kind(api, kind, group):
    """Another project's kind, with no schema."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    with installed(api, crd):
        eventually(lambda: api.list(f"{kind}.{group}") == [])
        yield
