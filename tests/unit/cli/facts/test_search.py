"""What a search's text means, and how its lists are bounded."""

import json
from types import SimpleNamespace

import msgspec
import pytest

from oarlock.errors import InvalidInput
from oarlock.keys import Kind
from oarlock.kube import Resource, Unreachable
from oarlock.kube.client import Page
from oarlock_cli.facts.kept_answers import KeptAnswers
from oarlock_cli.facts.objects import search
from oarlock_cli.facts.objects.search_query import Reading, parse


def resource(kind, plural, *short_names, namespaced=True):
    verbs = frozenset({"list"})
    return Resource(Kind.parse(kind), plural, namespaced, verbs=verbs, short_names=short_names)


RESOURCES = [
    resource("Pod", "pods", "po"),
    resource("Node", "nodes", "no", namespaced=False),
    resource("Service", "services", "svc"),
    resource("Deployment.apps", "deployments", "deploy"),
    resource("Service.serving.knative.dev", "services", "ksvc"),
]


def meaning(reading):
    kind = reading.resource.kind if reading.resource else "*"
    return f"{reading.namespace or '*'}/{kind}/{' '.join(reading.terms)}"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        pytest.param("hello", ["*/*/hello"], id="a name"),
        pytest.param("\t HeLLo \n", ["*/*/hello"], id="spaces and capitals"),
        pytest.param('"hello"', ["*/*/hello"], id="quotes"),
        pytest.param("demo/hello", ["demo/*/hello"], id="namespace and name"),
        pytest.param("demo / hello", ["demo/*/hello"], id="spaces around the slash"),
        pytest.param("demo/", ["demo/*/"], id="a whole namespace"),
        pytest.param("deploy/web", ["*/Deployment.apps/web", "deploy/*/web"], id="kind and name"),
        pytest.param("deployment.apps/web", ["*/Deployment.apps/web"], id="kind with its group"),
        pytest.param("nodes", ["*/*/nodes", "*/Node/"], id="a kind alone"),
        pytest.param("demo/Deployment.apps/web", ["demo/Deployment.apps/web"], id="a key"),
        pytest.param("/Node/node-1", ["*/Node/node-1", "node/*/node-1"], id="a cluster's key"),
        pytest.param("Deployment demo/web", ["demo/Deployment.apps/web"], id="as why titles it"),
        pytest.param("web 7d9", ["*/*/web 7d9", "web/*/7d9"], id="two parts of a name"),
        pytest.param("web -n demo", ["demo/*/web"], id="kubectl's flag"),
        pytest.param("pods -A", ["*/*/pods", "*/Pod/"], id="all namespaces"),
        pytest.param("web-a --all-namespaces", ["*/*/web-a"], id="all namespaces, long"),
        pytest.param("ksvc/a --namespace=demo", ["demo/Service.serving.knative.dev/a"], id="long"),
        pytest.param(
            "demo/service/a",
            ["demo/Service/a", "demo/Service.serving.knative.dev/a"],
            id="two kinds of one name",
        ),
        pytest.param("no_such/thing", [], id="neither a kind nor a namespace"),
        pytest.param("a/b/c/d", [], id="too many parts"),
        pytest.param(" / ", [], id="only a slash"),
    ],
)
def test_what_a_text_means(text, wanted):
    assert [meaning(each) for each in parse(text, RESOURCES)] == wanted


def test_a_namespace_that_is_also_a_kind_is_only_a_guess():
    assert [each.is_a_guess for each in parse("deploy/", RESOURCES)] == [False, True]
    assert [each.is_a_guess for each in parse("demo/", RESOURCES)] == [False]


def test_a_text_over_the_limit_is_refused():
    with pytest.raises(InvalidInput, match="601 characters"):
        parse("x" * 601, RESOURCES)


def test_a_whole_name_ranks_before_a_beginning_and_that_before_a_part():
    ranks = [Reading(("web",)).rank(name) for name in ("Web", "web-1", "my-web", "shop")]
    assert ranks == [0, 1, 2, None]


class Cluster:
    """A session and its API server in one. It has pods, and cannot list Deployments."""

    def __init__(self, pods):
        self._pods, self.sent = pods, 0
        self.discovery = self
        self.transport = SimpleNamespace(credentials=SimpleNamespace(namespace="default"))

    async def kube(self):
        return self

    async def everything(self):
        return RESOURCES

    async def get(self, key):
        return {"kind": "Namespace"} if key.name == "a" else None

    async def pages(self, resource, namespace, params, *, metadata_only):
        if resource.plural == "deployments":
            raise Unreachable("the connection broke")
        wanted = params["fieldSelector"].removeprefix("metadata.name=")
        names = [n for n in self._pods if resource.plural == "pods" and wanted in ("", n)]
        size = int(params["limit"])
        for start in range(0, len(names), size):
            items = [{"metadata": {"name": n, "namespace": "a"}} for n in names[start:][:size]]
            self.sent += len(items)
            metadata = {"continue": "more" if start + size < len(names) else ""}
            yield msgspec.json.decode(json.dumps({"metadata": metadata, "items": items}), type=Page)


async def test_past_the_bound_a_whole_name_is_still_found(monkeypatch):
    monkeypatch.setattr(search, "MOST_OF_A_KIND", 10)
    cluster = Cluster([f"web-{number}" for number in range(100)])
    found = await search.search(cluster, "web-9", "", KeptAnswers())
    assert [key.name for key in found.matches] == ["web-9"]
    found = await search.search(cluster, "web-77", "", KeptAnswers())
    assert [key.name for key in found.matches] == ["web-77"]
    assert found.cut_short == {Kind("Pod")}
    assert cluster.sent == 2 * 11


async def test_a_kind_that_fails_is_named_and_stops_no_other():
    found = await search.search(Cluster(["my-web", "web"]), "web", "", KeptAnswers())
    assert [key.name for key in found.matches] == ["web", "my-web"]
    assert "the connection broke" in found.failed[Kind("Deployment", "apps")]


@pytest.mark.parametrize(
    ("text", "is_unknown"),
    [
        ("deplyo/web", True),
        ("a/deplyo/web", True),
        ("deplyo/web -n a", True),
        ("a/web", False),
        ("pod/web", False),
        ("deplyo", False),
    ],
)
async def test_a_word_that_is_neither_a_kind_nor_a_namespace_is_named(text, is_unknown):
    found = await search.search(Cluster([]), text, "", KeptAnswers())
    said = "the cluster has no kind 'deplyo'" if is_unknown else ""
    assert found.unknown_kind.partition(";")[0].partition(" (")[0] == said
