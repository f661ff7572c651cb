"""Which templates are refused, which are the same, and what a Revision gets from one."""

import pytest

from oarlock.objects import annotations, labels
from oarlock_revision.decide.configuration.template import (
    check_template,
    generated_name,
    new_revision,
    template_hash,
)
from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.names import Child
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.builders import children_of, container, scale, stored
from tests.support.revision.configurations import ROUTES, configuration, template

S = "serving.knative.dev/"
OPTIONS = RevisionSettings().spec_options()
REFUSED = {
    "spec.template.spec.containers": {"metadata": {}},
    "spec.template.spec.containers[0].image": template(containers=[{}]),
    "spec.template.spec.containers[0].env[0].name": template(
        containers=[container(env=[{"name": "PORT"}])]
    ),
    "spec.template.spec.hostNetwork": template(hostNetwork=True),
    "spec.template.spec.initContainers[0].env": template(initContainers=[container(env="x")]),
    "spec.template.metadata.annotations[autoscaling.knative.dev/min-scale]": template(
        annotations=scale(min_scale="many")
    ),
    "spec.template.metadata.annotations": template(annotations={"a b": "c"}),
    "spec.template.metadata.labels": template(labels={"a/b/c": "d"}),
    "spec.template.metadata.labels[team]": template(labels={"team": "a b"}),
    "spec.template.metadata.name": template(name="website-blue"),
}


@pytest.mark.parametrize("field", REFUSED)
def test_a_refusal_has_the_path_as_the_user_wrote_it(field):
    with pytest.raises(InvalidSpec) as refusal:
        check_template(stored(configuration(REFUSED[field])), OPTIONS)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("metadata", "name", "field"),
    [
        ({"name": "web.shop"}, None, "metadata.name"),
        ({"generateName": "w"}, "web-blue", "spec.template.metadata.name"),
        ({}, "web-Blue", "spec.template.metadata.name"),
        ({}, "web-" + "a" * 60, "spec.template.metadata.name"),
    ],
)
def test_a_name_that_no_revision_could_have_is_refused(metadata, name, field):
    given = stored(configuration(template(name=name)))
    given["metadata"] |= metadata
    with pytest.raises(InvalidSpec) as refusal:
        check_template(given, OPTIONS)
    assert refusal.value.field == field


def test_a_long_name_is_hashed_and_keeps_its_number():
    name = generated_name(stored(configuration(name="a" * 60)))
    assert (len(name), name[:25], name[-6:]) == (63, "a" * 25, "-00001")
    assert name != generated_name(stored(configuration(name="a" * 61)))


def hash_of(given):
    return template_hash(configuration(given))


def test_the_defaults_of_knatives_webhook_change_nothing():
    spelt_out = container(
        name="user-container",
        resources={},
        ports=[{"containerPort": 8080, "protocol": "TCP"}],
        readinessProbe={"successThreshold": 1, "tcpSocket": {"port": 0}},
    )
    defaults = {"containerConcurrency": 0, "enableServiceLinks": False, "timeoutSeconds": 300}
    defaulted = template(containers=[spelt_out], **defaults)
    defaulted["metadata"] = {"creationTimestamp": None}
    assert hash_of(defaulted) == hash_of(template())


def test_what_kn_rewrites_when_it_only_moves_traffic_changes_nothing():
    def given(cpu, memory, variable, mount):
        resources = {"requests": {"cpu": cpu}, "limits": {"memory": memory}}
        mounts = [{"name": "tmp", "mountPath": "/tmp", **mount}]
        main = container(resources=resources, env=[{"name": "A", **variable}], volumeMounts=mounts)
        return hash_of(template(containers=[main], volumes=[{"name": "tmp", "emptyDir": {}}]))

    assert given("0.5", "1024Mi", {"value": ""}, {"readOnly": False}) == given(
        "500m", "1Gi", {}, {}
    )
    assert given(1, "1Gi", {}, {}) == given("1", "1Gi", {}, {})
    others = [(2, "1Gi", {}, {}), (1, "1G", {}, {}), ("many", "1Gi", {}, {})]
    others += [(1, "1Gi", {"value": "0"}, {}), (1, "1Gi", {}, {"readOnly": True})]
    assert given(1, "1Gi", {}, {}) not in [given(*other) for other in others]


@pytest.mark.parametrize(
    "other",
    [
        template(2),
        template(name="web-blue"),
        template(labels={"team": "a"}),
        template(annotations={"client.knative.dev/updateTimestamp": "now"}),
        template(containerConcurrency=1),
        template(containers=[container(ports=[{"name": "h2c"}])]),
    ],
)
def test_any_other_difference_counts(other):
    assert hash_of(other) != hash_of(template())


def test_the_hash_is_the_one_that_clusters_have_stored():
    """With another, every template that has an own name would become a conflict."""
    assert hash_of(template()) == "2dec42b5114011311a5a29e6a6a53c76"


def test_a_template_cannot_pass_its_pods_off_as_anothers():
    forged = dict.fromkeys(
        (S + name for name in ("revisionUID", "service", "configurationUID", "routingState")),
        "reserve",
    )
    given = template(labels=forged | {"team": "a"}, annotations={ROUTES: "theirs"})
    revision = new_revision(stored(configuration(given)), "web-00001")
    assert labels(revision) == {
        "team": "a",
        S + "configuration": "web",
        S + "configurationUID": "uid-of-web",
        S + "configurationGeneration": "1",
    }
    assert ROUTES not in annotations(revision)


def test_what_is_written_about_routing_never_reaches_the_pods():
    revision = new_revision(stored(configuration()), "web-00001")
    before = children_of(revision)[Child.DEPLOYMENT]["spec"]["template"]
    labels(revision)[S + "routingState"] = "active"
    annotations(revision).update({ROUTES: "a", S + "routingStateModified": "now", S + "no-gc": "1"})
    assert children_of(revision)[Child.DEPLOYMENT]["spec"]["template"] == before
