"""Ensuring and pruning children, on the example of the manual."""

import re
from pathlib import Path

import pytest

from oarlock import CONFIG_MAP, Context, Controller, Key, Retry, Root, Terminal
from oarlock.children.ownership import as_child
from oarlock.testing import Harness

MANUAL = Path(__file__).parents[4] / "docs/develop/resources.md"
KEY = "default/web"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "sites.py").write_text(re.findall(r"(?s)```python\n(.*?)```", MANUAL.read_text())[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        import sites
    return sites


@pytest.fixture
def harness(sites):
    site = sites.Site(metadata={"name": "web"}, spec={"pages": {"home": "Hi", "old": "Bye"}})
    with Harness(sites.Sites, objects=[site]) as harness:
        yield harness


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def pages(harness):
    return {page["metadata"]["name"]: page["data"]["text"] for page in harness.list(CONFIG_MAP)}


def test_the_example_keeps_the_rules_through_edits_drift_and_deletion(sites, harness):
    harness.converge()
    harness.patch(sites.Site, "web", "default", {"spec": {"pages": {"old": None, "new": "Yo"}}})
    harness.patch(CONFIG_MAP, "web-home", "default", {"data": {"text": "defaced"}})
    harness.converge()
    assert pages(harness) == {"web-home": "Hi", "web-new": "Yo"}
    assert harness.get(sites.Site, "web").status.observed_generation == 2
    harness.delete(sites.Site, "web", propagation="Foreground")
    assert harness.check()
    assert pages(harness) == {}


def test_a_taken_name_is_reported_and_used_once_it_is_free(sites, harness):
    harness.apply(config_map("web-home"))
    harness.converge()
    status = harness.get(sites.Site, "web").status
    assert (status.published_pages, status.condition("Ready").reason) == (1, "NameTaken")
    harness.delete(CONFIG_MAP, "web-home")
    harness.converge()
    assert harness.get(sites.Site, "web").status.condition("Ready").status == "True"


def test_a_dry_run_shows_the_children_and_makes_none(harness):
    run = harness.reconcile(KEY, dry_run=True)
    assert [write.verb for write in run.writes] == ["create", "create", "patch"]
    assert pages(harness) == {}


def test_a_child_that_is_being_deleted_is_made_again_once_it_is_gone(harness):
    harness.converge()
    harness.patch(CONFIG_MAP, "web-home", "default", {"metadata": {"finalizers": ["a.io/b"]}})
    harness.delete(CONFIG_MAP, "web-home")
    run = harness.reconcile(KEY)
    assert (run.outcome, run.writes) == ("retry", [])
    harness.patch(CONFIG_MAP, "web-home", "default", {"metadata": {"finalizers": None}})
    harness.converge()
    assert "deletionTimestamp" not in harness.get(CONFIG_MAP, "web-home")["metadata"]


def test_another_controller_of_the_same_owner_neither_takes_nor_prunes_them(sites, harness):
    class Other(Controller):
        name, main_kind, roots = "other", sites.Site.KIND, (Root(sites.Site.KIND),)

        async def reconcile(self, ctx):
            await ctx.prune(CONFIG_MAP)
            await ctx.ensure(config_map("web-home"))

    harness.converge()
    objects = [*harness.list(sites.Site), *harness.list(CONFIG_MAP)]
    with Harness(Other, objects=objects, kinds=[sites.Site]) as other:
        run = other.reconcile(KEY)
    assert run.writes == []
    assert "is not a child of" in run.summary


OWNER = config_map("owner", namespace="shop", uid="a", resourceVersion="1")


class StaleCache:
    """It holds OWNER and one child of it, and the server has `newer`."""

    cached = True

    def __init__(self, newer):
        self.newer = newer

    async def read(self, query, *, live=False):
        return self.newer if live else [as_child(config_map("child"), OWNER, "")]


def context(owner, newer=()):
    return Context(Key.of(OWNER), StaleCache(newer), None, dry_run=True, known_object=owner)


@pytest.mark.parametrize("change", [{"resourceVersion": "2"}, {"uid": "b"}, None])
async def test_a_stale_owner_costs_no_child(change):
    ctx = context(OWNER, [OWNER | {"metadata": OWNER["metadata"] | change}] if change else [])
    with pytest.raises(Retry, match="owner has changed since the gateway last saw it"):
        await ctx.prune(CONFIG_MAP)
    assert ctx.actions == []


async def test_a_current_owner_does():
    ctx = context(OWNER, [OWNER])
    await ctx.prune(CONFIG_MAP)
    assert ctx.summary() == "would write: delete the ConfigMap child"


@pytest.mark.parametrize(
    ("owner", "child", "cause"),
    [
        (None, config_map("a"), "gone or being deleted"),
        (config_map("owner", deletionTimestamp="now"), config_map("a"), "gone or being deleted"),
        (OWNER, config_map("a", namespace="other"), "outside its owner's namespace, shop"),
        (OWNER, config_map(""), "needs the field metadata.name"),
        (OWNER, {"kind": "Pod"}, "needs the field apiVersion"),
    ],
)
async def test_a_child_that_cannot_be_is_refused_with_the_cause(owner, child, cause):
    with pytest.raises(Terminal, match=cause):
        await context(owner).ensure(child)
