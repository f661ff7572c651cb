"""What the revision service tells a plan, and that the same then happens."""

import pytest

from oarlock import Key, dig
from oarlock.keys import DEPLOYMENT
from oarlock.testing import Harness
from oarlock_revision.controller import RevisionController
from oarlock_revision.digests.resolver import DigestResolver, LookupResult
from oarlock_revision.model.names import REVISION
from tests.support.harness.objects import deployment
from tests.support.harness.planning import crds, differences_from_reality, remarks_of
from tests.support.revision.builders import HPA_CLASS, build_ref, container, revision, scale
from tests.support.revision.configurations import configuration, template
from tests.support.revision.routes import KSVC, route, to
from tests.support.revision.services import service

BY_TAG = {"digest-resolution": "none"}
PINNED = "registry.example/web@sha256:" + "a" * 64
BAD_SCALE = template(annotations={"autoscaling.knative.dev/min-scale": "many"})
MIN_SCALE = "metadata.annotations[autoscaling.knative.dev/min-scale]"


def start(*objects, **settings):
    h = Harness(RevisionController, objects=[*crds("revision"), *objects], settings=settings)
    h.converge(failing_ok=True)
    return h


def created(forecast):
    return [write.key.kind.name for write in forecast.writes if write.verb == "create"]


def image_in(forecast, name):
    found = forecast.objects[Key("default", DEPLOYMENT, f"{name}-deployment")]
    return dig(found, "spec", "template", "spec", "containers")[0]["image"]


@pytest.fixture
def registry(monkeypatch):
    """The namespaces whose images were looked up. It answers with `result`."""

    class Asked(list):
        result = LookupResult({"registry.example/web:1": PINNED})

    async def answer(resolver, namespace, images, pod):
        asked.append(namespace)
        return asked.result

    asked = Asked()
    monkeypatch.setattr(DigestResolver, "_try", answer)
    return asked


def test_a_new_service_is_followed_down_to_its_deployment(registry):
    h = start()

    forecast = h.plan(service(template(annotations=scale(class_=HPA_CLASS, max_scale=5))))

    children = ["Deployment", "Service", "HorizontalPodAutoscaler"]
    assert created(forecast) == ["Configuration", "Route", "Revision", *children]
    assert image_in(forecast, "web-00001") == "registry.example/web:1"
    [(about, assumption)] = remarks_of(forecast, "assumption")
    assert about == "Revision/web-00001"
    assert "'registry.example/web:1' stands in for its digest" in assumption
    assert sorted(about for about, _ in remarks_of(forecast, "end")) == [about, "Route/web"]
    assert remarks_of(forecast, "refusal") == []
    assert (registry, h.writes, h.events, h.list(REVISION)) == ([], [], [], [])


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(service(template(2)), id="a new template"),
        pytest.param(service(labels={"team": "shop"}), id="a label"),
        pytest.param(service(template(2, name="web-b"), to("web-b")), id="a named Revision"),
        pytest.param(service(BAD_SCALE), id="an invalid template"),
        pytest.param(service(name="other"), id="another Service"),
        pytest.param(revision("alone"), id="a Revision by itself"),
    ],
)
def test_the_forecast_comes_true(change):
    h = start(service(), **BY_TAG)

    forecast = h.plan(change)
    h.apply(change)
    h.converge()

    assert forecast.writes
    assert remarks_of(forecast, "assumption") == []
    assert differences_from_reality(h, forecast) == []


def test_a_deleted_service_takes_all_its_children_with_it():
    h = start(service(), **BY_TAG)

    forecast = h.plan(delete=[f"default/{KSVC}/web"])

    assert [key for key in forecast.objects if key.namespace] == []
    assert forecast.writes == forecast.remarks == []


def test_a_digest_that_was_resolved_for_another_is_not_shown(registry):
    # While it is paused, its digest stays in the service's memory.
    paused = revision("web", annotations={"oarlock.dev/paused": "true"}, **template()["spec"])
    h = start(paused)
    assert registry == ["default"]

    resumed = revision("web", **template()["spec"])
    forecast = h.plan(resumed, revision("copy", **template()["spec"]))

    assert image_in(forecast, "web") == image_in(forecast, "copy") == "registry.example/web:1"
    assert "sha256:aaa" not in repr(forecast)
    assert registry == ["default"]


def test_an_image_that_the_registry_has_refused_gets_no_stand_in(registry):
    registry.result = LookupResult(problem="no such tag")
    h = start(revision())

    forecast = h.plan(revision(labels={"a": "b"}))

    assert created(forecast) == []
    assert remarks_of(forecast, "end") == [
        ("Revision/web", "it is deployed only once its images can be resolved")
    ]


def test_the_forecast_of_a_parked_revision_ends_at_its_pods():
    h = start(revision(), **BY_TAG)
    h.patch(DEPLOYMENT, "web-deployment", "default", {"status": {"observedGeneration": 1}})
    h.converge()

    forecast = h.plan(revision(labels={"serving.knative.dev/routingState": "reserve"}))

    end = "Kubernetes would bring its pods in line with its Deployment"
    assert remarks_of(forecast, "end") == [("Revision/web", end)]


def test_the_forecast_ends_at_a_build():
    forecast = start(**{"build-kinds": "Job.batch"}).plan(revision(annotations=build_ref()))

    assert created(forecast) == []
    [(_, end)] = remarks_of(forecast, "end")
    assert end.endswith("has succeeded")


@pytest.mark.parametrize(
    ("objects", "about", "field"),
    [
        pytest.param(
            [service(BAD_SCALE)], "Service/web", f"spec.template.{MIN_SCALE}", id="a Service"
        ),
        pytest.param(
            [configuration(BAD_SCALE)],
            "Configuration/web",
            f"spec.template.{MIN_SCALE}",
            id="a Configuration",
        ),
        pytest.param(
            [revision(**BAD_SCALE["metadata"])], "Revision/web", MIN_SCALE, id="a Revision"
        ),
        pytest.param([route(to("web", 60))], "Route/web", "spec.traffic", id="a Route"),
        pytest.param(
            [revision(containers=[container(image="Not/An/Image")])],
            "Revision/web",
            "spec.containers[0].image",
            id="an image that no registry could have",
        ),
        pytest.param(
            [deployment("web-deployment"), revision()],
            "Revision/web",
            "metadata.name",
            id="a child's name is taken",
        ),
        pytest.param(
            [revision("web-a"), configuration(template(name="web-a"))],
            "Configuration/web",
            "spec.template.metadata.name",
            id="a Revision's name is taken",
        ),
    ],
)
def test_a_refusal_names_its_field(objects, about, field):
    assert remarks_of(start().plan(*objects), "refusal") == [(about, field)]
