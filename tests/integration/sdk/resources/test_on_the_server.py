"""Typed resources, their CRDs and their children, on a real API server."""

import contextlib

import pytest

from oarlock import (
    CONFIG_MAP,
    DEPLOYMENT,
    SECRET,
    SERVICE,
    Condition,
    Conflict,
    Key,
    NotOwned,
    Terminal,
)
from oarlock.testing import ApiError, eventually
from tests.support.typed_kinds import Policy, Site, SiteSpec, SiteStatus

pytestmark = pytest.mark.slow

EVERY_FIELD = {
    "note": "a",
    "tier": "paid",
    "mode": "safe",
    "fallback": {"maxSize": 1},
    "routes": [{"path": "/a", "port": "http"}, {"path": "/b", "port": 8080}],
    "byZone": {"north": {"maxSize": 2}},
    "tags": ["a"],
    "surge": "25%",
    "weight": 0.5,
    "gaps": [1, None],
    "timeout": "1m30s",
    "since": "2026-01-31T10:00:00Z",
    "extra": {"a": {"b": [1]}},
    "anything": [1, "a"],
}


def config_map(name="page", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def deployment(**spec):
    container = {
        "name": "app",
        "image": "registry.example/app",
        "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": "0.5"}},
    }
    template = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [container]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "a"}}, "template": template, **spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "app"},
        "spec": spec,
    }


def core(kind, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "app"}, **fields}


async def ensure(service, owner, *children, prune=()):
    """The reasons of the writes of one run."""
    ctx = await service.context(Key.of(owner), caller="test")
    for child in children:
        await ctx.ensure(child)
    await ctx.prune(*prune)
    return [action.reason for action in ctx.actions]


def test_the_server_stores_every_sort_of_field(create_site):
    stored = create_site(**EVERY_FIELD)
    assert stored["spec"] == {"host": "example.com", "limits": {"maxSize": 10}, **EVERY_FIELD}
    assert Site.parse(stored).to_object()["spec"] == stored["spec"]


def test_the_server_fills_in_the_models_defaults(sandbox, create_site):
    stored = create_site()
    assert "status" not in stored
    assert stored["spec"] == Site(spec=SiteSpec(host="example.com")).to_object()["spec"]
    policy = {"apiVersion": "typed.example.com/v1alpha1", "kind": "Policy"}
    assert sandbox.api.create(policy | {"metadata": {"name": "a"}})["spec"] == {"maxSize": 10}


@pytest.mark.parametrize(
    "fault",
    [
        {"host": "UPPER"},
        {"tier": "gold"},
        {"mode": "other"},
        {"limits": {"maxSize": 0}},
        {"routes": [{}]},
        {"routes": [{"path": "/", "port": True}]},
        {"byZone": {"a": 1}},
        {"tags": ["a", "a"]},
        {"surge": -1},
        {"surge": "5"},
        {"since": "noon"},
        {"timeout": "30"},
    ],
    ids=str,
)
def test_the_server_refuses_what_the_model_does_not_allow(create_site, fault):
    with pytest.raises(ApiError, match=f"spec.{next(iter(fault))}"):
        create_site(**fault)


async def test_a_status_is_written_once_and_shown_by_kubectl(sandbox, service, create_site):
    key = Key.of(create_site())
    for writes in (1, 0):
        ctx = await service.context(key, caller="test")
        ready = [Condition.true("Ready", "Served")]
        await ctx.set_status(await ctx.object(Site), SiteStatus(), conditions=ready, reason="a")
        assert len(ctx.actions) == writes
    assert (await ctx.object(Site)).status.observed_generation == 1
    shown = eventually(lambda: sandbox.kubectl("get", "st", "-n", key.namespace).stdout.split())
    assert shown[:7] == ["NAME", "SIZE", "READY", "AGE", "web", "10", "True"]


async def test_an_older_model_saves_without_losing_newer_fields(sandbox, service, create_site):
    class OldSite(Policy):
        KIND = Site.KIND

    stored = create_site(**EVERY_FIELD)
    ctx = await service.context(Key.of(stored), caller="test")
    (old,) = await ctx.list(OldSite)
    old.metadata.labels["seen"] = "yes"
    saved = await ctx.save(old, reason="label it")
    assert await ctx.save(saved, reason="again") is saved
    assert (saved.as_stored()["spec"], saved.metadata.labels) == (stored["spec"], {"seen": "yes"})


async def test_a_finalizer_holds_a_deletion_and_leaves_the_others(sandbox, service, create_site):
    key = Key.of(create_site())
    sandbox.api.patch(key.kind, "web", key.namespace, {"metadata": {"finalizers": ["a.io/b"]}})
    ctx = await service.context(key, caller="test")
    held = await ctx.add_finalizer(await ctx.object(Site), "example.com/dns")
    assert await ctx.add_finalizer(held, "example.com/dns") is held
    await ctx.delete(held, reason="a test")

    going = await ctx.get(Site, "web")
    assert going.terminating
    assert await ctx.add_finalizer(going, "example.com/late") is going
    released = await ctx.remove_finalizer(going, "example.com/dns")
    assert released.metadata.finalizers == ["a.io/b"]
    await ctx.remove_finalizer(released, "a.io/b")
    assert await ctx.get(Site, "web") is None
    await ctx.remove_finalizer(released, "a.io/b")


@pytest.mark.parametrize(
    "child",
    [
        config_map(a="1"),
        deployment(),
        core("Service", spec={"selector": {"app": "a"}, "ports": [{"port": 80}]}),
        core("Role", apiVersion="rbac.authorization.k8s.io/v1", rules=[]),
        core("Secret", stringData={"password": "pässword"}),
        Site(metadata={"name": "inner"}, spec=SiteSpec(host="a")),
    ],
    ids=["ConfigMap", "Deployment", "Service", "Role", "Secret", "typed"],
)
async def test_a_child_is_made_with_one_write_and_then_needs_none(service, create_site, child):
    owner = create_site()
    (write,) = await ensure(service, owner, child)
    assert write.startswith("create the ")
    assert await ensure(service, owner, child, prune=[CONFIG_MAP, SECRET, SERVICE, Site]) == []


async def test_drift_is_repaired_and_others_fields_stay(sandbox, namespace, service, create_site):
    owner = create_site()
    await ensure(service, owner, config_map(a="1", b="2"))
    edit = {"data": {"a": "edited", "theirs": "3"}, "metadata": {"labels": None}}
    sandbox.api.patch(CONFIG_MAP, "page", namespace, edit)
    assert await ensure(service, owner, config_map(a="1")) == ["update the ConfigMap page"]
    assert sandbox.api.get(CONFIG_MAP, "page", namespace)["data"] == {"a": "1", "theirs": "3"}


async def test_a_field_that_the_server_will_not_keep_is_not_written_again(service, create_site):
    owner, child = create_site(), deployment(replcas=1)
    note = "note that the cluster overrules spec.replcas in the Deployment app"
    assert await ensure(service, owner, child) == ["create the Deployment app", note]
    assert await ensure(service, owner, child) == []


async def test_a_deployment_can_change_its_strategy(sandbox, namespace, service, create_site):
    owner = create_site()
    await ensure(service, owner, deployment())
    for _ in range(20):  # the Deployment's own controller writes a few times too
        with contextlib.suppress(Conflict):
            await ensure(service, owner, deployment(strategy={"type": "Recreate"}))
            break
    assert sandbox.api.get(DEPLOYMENT, "app", namespace)["spec"]["strategy"] == {"type": "Recreate"}


async def test_a_strangers_object_is_neither_adopted_nor_pruned(
    sandbox, namespace, service, create_site
):
    owner, other = create_site(), create_site("other")
    sandbox.api.create(config_map("by-hand", a="theirs"), namespace)
    await ensure(service, other, config_map("others", a="theirs"))
    for name in ("by-hand", "others"):
        with pytest.raises(NotOwned, match=f"{name} exists, and is not a child of the Site web"):
            await ensure(service, owner, config_map(name, a="ours"))
        assert await ensure(service, owner, prune=[CONFIG_MAP]) == []
        assert sandbox.api.get(CONFIG_MAP, name, namespace)["data"] == {"a": "theirs"}


async def test_a_cluster_scoped_child_of_a_namespaced_owner_is_refused(
    sandbox, service, create_site
):
    with pytest.raises(Terminal, match="the Policy wide is cluster-scoped"):
        await ensure(service, create_site(), Policy(metadata={"name": "wide"}))
    assert sandbox.api.find(Policy.KIND, "wide") is None


async def test_children_that_are_no_longer_ensured_are_pruned(service, create_site):
    owner = create_site()
    await ensure(service, owner, config_map("old"), config_map("kept"))
    writes = await ensure(service, owner, config_map("kept"), prune=[CONFIG_MAP, DEPLOYMENT])
    assert writes == ["delete the ConfigMap old"]
