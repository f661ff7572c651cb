"""Configurations, and a harness in which the test plays the Routes and the Revisions' pods."""

from pathlib import Path

import yaml

from oarlock import Root
from oarlock.children.ownership import owner_reference
from oarlock.objects import annotations, condition, labels
from oarlock.testing import Harness
from oarlock_revision.controller import RevisionController
from oarlock_revision.model.names import CONFIGURATION, KNATIVE_SERVICE, REVISION, ROUTE
from tests.support.revision.builders import ROUTING_STATE, conditions_of, container

_COMPONENT = Path(__file__).parents[3] / "deploy/chart/components/revision"
_CRD_FILES = [_COMPONENT / "crd.yaml", *sorted(_COMPONENT.glob("optional-crds/*.yaml"))]
_CRDS = [yaml.safe_load(path.read_text()) for path in _CRD_FILES]
ROUTES = "serving.knative.dev/routes"
KEY = f"default/{CONFIGURATION}/web"


def template(version=1, *, name=None, labels=None, annotations=None, **spec):
    given = {"name": name, "labels": labels, "annotations": annotations}
    metadata = {field: value for field, value in given.items() if value}
    return {
        **({"metadata": metadata} if metadata else {}),
        "spec": {"containers": [container(image=f"registry.example/web:{version}")], **spec},
    }


def _serving_object(kind, name, labels, spec):
    metadata = {"name": name, "labels": labels or {}}
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }


def configuration(given=None, name="web", labels=None):
    return _serving_object("Configuration", name, labels, {"template": given or template()})


def route(revision=None, name="web", labels=None):
    """It follows the Configuration `web`, unless it is given a Revision."""
    target = {"revisionName": revision} if revision else {"configurationName": "web"}
    return _serving_object("Route", name, labels, {"traffic": [target | {"percent": 100}]})


class OnlyConfigurations(RevisionController):
    roots = (Root(CONFIGURATION),)


class Bench:
    """The Configuration `web`. Each change is followed by all the reconciles that it causes."""

    def __init__(self, *objects, controller=OnlyConfigurations, **settings):
        self.h = Harness(controller, objects=[*_CRDS, *objects], settings=settings)

    def apply(self, obj):
        self.h.apply(obj)
        return self.h.converge()

    def edit(self, *args, **fields):
        return self.apply(configuration(template(*args, **fields)))

    def release(self, *args, **fields):
        self.edit(*args, **fields)
        self.report(self.latest()[0], "True")

    def give_to_a_service(self):
        self.h.apply(_serving_object("Service", "web", None, {"template": template()}))
        owner = owner_reference(self.h.get(KNATIVE_SERVICE, "web"))
        self.patch(CONFIGURATION, "web", {"metadata": {"ownerReferences": [owner]}})

    def patch(self, kind, name, patch):
        self.h.patch(kind, name, "default", patch)
        return self.h.converge()

    def delete(self, kind, name, **options):
        self.h.delete(kind, name, "default", **options)
        return self.h.converge()

    def report(self, name, ready, reason="", message="", pods=0):
        """Write a Revision's status, as its own reconciler would."""
        entry = {"type": "Ready", "status": ready, "reason": reason, "message": message}
        status = {"conditions": [entry], "actualReplicas": pods}
        if ready == "True":
            status["annotations"] = {"oarlock.dev/was-ready": "true"}
        return self.patch(REVISION, name, {"status": status})

    def serve(self, name, **record):
        """Write the Route's status, as its own reconciler would."""
        stored = {f"oarlock.dev/{key}": value for key, value in record.items()}
        status = {
            "traffic": [{"revisionName": name, "percent": 100}],
            "annotations": stored or None,
        }
        return self.patch(ROUTE, "web", {"status": status})

    def get(self, name=None):
        return self.h.get(REVISION if name else CONFIGURATION, name or "web", "default")

    def latest(self):
        status = self.get()["status"]
        return status.get("latestCreatedRevisionName"), status.get("latestReadyRevisionName")

    def ready(self):
        return conditions_of(self.get())["Ready"]

    def message(self):
        return condition(self.get(), "Ready")["message"]

    def states(self):
        return {r["metadata"]["name"]: labels(r).get(ROUTING_STATE) for r in self.h.list(REVISION)}

    def active(self):
        return [name for name, state in self.states().items() if state == "active"]

    def routes_of(self, name):
        return annotations(self.get(name)).get(ROUTES)

    def events(self):
        return [event.reason for event in self.h.events]
