"""Upstream's own samples, from $OARLOCK_UPSTREAM/transition-rule, under either CRD."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.transition_rule.approval_server import FINISHED, start_task
from tests.support.transition_rule.builders import POST, PRE, rule_set
from tests.support.transition_rule.space import NAME
from tests.support.upstream import UPSTREAM, UPSTREAM_MARKS

pytestmark = UPSTREAM_MARKS
READY = {"app.custom/ready": "true"}


@pytest.fixture(scope="module", params=["Oarlock's CRD", "upstream's CRD"])
def sandbox(request, module_sandbox_factory):
    crds = Path(UPSTREAM) / NAME if request.param == "upstream's CRD" else None
    private = module_sandbox_factory(services=[NAME], crds=crds)
    crd = private.api.get("CustomResourceDefinition", "podtransitionrules.apps.kusionstack.io")
    assert ("Holds the pods that it selects" in str(crd)) == (crds is None)
    yield private
    private.down()


@pytest.fixture
def apply(space, server):
    """Applies a sample with every URL pointed at the loopback server. A fragment is one rule."""
    server.serve(start_task("t7"), "/post-stop")
    server.serve(FINISHED, "/fetch-result")

    def apply(file, *flags, check=True):
        text = re.sub(
            r"https?://[^/\s]+", server.origin, (Path(UPSTREAM) / NAME / file).read_text()
        )
        if "fragment" in file:
            text = yaml.safe_dump(rule_set({"name": "rule", **yaml.safe_load(text)}))
        arguments = "apply", "-n", space.name, "-f", "-", *flags
        return space.sandbox.kubectl(*arguments, input=text, check=check)

    return apply


@pytest.mark.parametrize(
    ("file", "name", "app"),
    [
        ("apps_v1alpha1_podtransitionrule.yaml", "podtransitionrule-sample", "foo"),
        ("docs-demo-graceful-operation.yaml", "server", "server"),
    ],
)
def test_half_of_three_pods_is_two(space, apply, file, name, app):
    space.add_pods("a", "b", "c", labels={"app": app, PRE: "1"})
    apply(file)
    space.wait_passed("a", name)
    space.wait_passed("b", name)
    space.wait_held("c", "maxUnavailable", "at most 2", name)


def test_the_manuals_full_example(space, server, apply):
    name = "podtransitionrule-sample"
    space.add_pods("a", labels={"app": "foo", PRE: "1"})
    apply("docs-manual-full.yaml")
    space.wait_held("a", "labelCheck", rule_set=name)
    space.label("a", READY)
    space.wait_passed("a", name)
    space.label("a", {PRE: None, POST: "1"})
    space.wait_passed("a", name, "PostCheck")
    post, poll = server.calls()
    assert (post.body["ruleName"], post.body["stage"]) == ("webhookCheck", "PostCheck")
    assert poll.query == [("task-id", "t7")]
    assert poll.time - post.time >= 5


def test_the_label_check_fragment(space, apply):
    space.add_pods("a", labels=READY | {PRE: "1", "app.custom/forbidden": "1"})
    apply("docs-fragment-label-check.yaml")
    space.wait_held("a", "rule", "!app.custom/forbidden")
    space.label("a", {"app.custom/forbidden": None})
    space.wait_passed("a")


def test_the_webhook_fragment(space, server, apply):
    space.add_pods("a", labels={PRE: "1"})
    apply("docs-fragment-webhook.yaml")
    space.wait_passed("a")
    address = space.get("Pod", "a")["status"]["podIP"]
    assert server.calls()[0].body["resources"][0]["parameters"] == {"podIP": address}


@pytest.mark.parametrize(
    ("file", "field"),
    [
        ("docs-fragment-max-unavailable.yaml", "maxUnavailable"),
        ("docs-fragment-min-available.yaml", "minAvailable"),
    ],
)
def test_fields_that_only_the_manual_has_are_refused_by_name(apply, file, field):
    strict, lenient = apply(file, check=False), apply(file, "--validate=ignore", check=False)
    assert (strict.returncode, lenient.returncode) == (1, 1)
    assert f'unknown field "spec.rules[0].availablePolicy.{field}"' in strict.stderr
    assert "spec.rules[0].availablePolicy: needs maxUnavailableValue or" in lenient.stderr


def schema_of(path):
    def bare(node):
        if not isinstance(node, dict):
            return node
        return {key: bare(value) for key, value in node.items() if key != "description"}

    spec = yaml.safe_load(path.read_text())["spec"]
    return bare(spec | {"versions": dict(enumerate(spec["versions"]))})


def test_the_two_crds_differ_only_in_their_descriptions():
    ours = Path(__file__).parents[3] / "deploy/chart/components" / NAME / "crd.yaml"
    theirs = Path(UPSTREAM) / NAME / "apps.kusionstack.io_podtransitionrules.yaml"
    assert schema_of(ours) == schema_of(theirs)
