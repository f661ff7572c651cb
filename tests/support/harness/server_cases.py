"""What a controller relies on an API server for. Each case runs in memory and in the sandbox."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import pytest

from oarlock.errors import NotServed
from oarlock.keys import CONFIG_MAP, DEPLOYMENT, POD, Key, Kind
from oarlock.kube import ApiError, Conflict, Invalid, Kube, NotFound
from oarlock.objects import reference_to
from oarlock.offline.kinds import built_in
from tests.support.harness.objects import config_map, container, deployment, pod
from tests.support.harness.shop import shop

CASES = []
HOLD = "example.com/hold"
OTHER_UID = "00000000-0000-4000-8000-000000000000"


@dataclass
class Server:
    kube: Kube
    """With the field manager `first`."""
    other: Kube
    """With the field manager `second`."""
    namespace: str
    until: Callable[[Callable[[], Awaitable[object]]], Awaitable[None]]
    """Lets the garbage collector work until this is true."""

    def here(self, obj):
        return {**obj, "metadata": {**obj["metadata"], "namespace": self.namespace}}

    async def create(self, obj):
        created = await self.kube.create(self.here(obj))
        return Key.of(created), created

    async def apply(self, obj, kube=None):
        obj = self.here(obj)
        return await (kube or self.kube).patch(Key.of(obj), obj, type="apply")

    async def gone(self, key):
        async def is_gone():
            return await self.kube.get(key) is None

        await self.until(is_gone)


def case(function):
    CASES.append(pytest.param(function, id=function.__name__))
    return function


def owned(name, *owners, block=False, **metadata):
    references = [{**reference_to(owner), "blockOwnerDeletion": block} for owner in owners]
    return config_map(name, ownerReferences=references, **metadata)


def version(obj):
    return obj["metadata"]["resourceVersion"]


def generation(obj):
    return obj["metadata"].get("generation")


# Identity and preconditions


@case
async def a_delete_may_require_a_resource_version(s):
    key, first = await s.create(config_map("a"))
    second = await s.kube.patch(key, {"metadata": {"labels": {"keep": "true"}}})
    with pytest.raises(Conflict):
        await s.kube.delete(key, resource_version=version(first))
    await s.kube.delete(key, resource_version=version(second))
    await s.gone(key)


@case
async def a_namesake_has_another_uid(s):
    key, first = await s.create(config_map("a"))
    with pytest.raises(Conflict):
        await s.create(config_map("a"))
    await s.kube.delete(key)
    _, second = await s.create(config_map("a"))
    assert first["metadata"]["uid"] != second["metadata"]["uid"]
    assert int(version(second)) > int(version(first))
    assert second["metadata"]["creationTimestamp"]


@case
async def a_generated_name_is_new_each_time(s):
    wanted = config_map("", generateName="job-")
    names = {(await s.create(wanted))[0].name for _ in range(2)}
    assert [(name[:4], len(name)) for name in names] == [("job-", 9)] * 2


@case
async def a_missing_object_is_not_found(s):
    key = Key(s.namespace, CONFIG_MAP, "none")
    assert await s.kube.get(key) is None
    with pytest.raises(NotFound):
        await s.kube.patch(key, {"data": {"a": "1"}})
    with pytest.raises(NotFound):
        await s.kube.delete(key)
    with pytest.raises(NotServed):
        await s.kube.list(Kind("Nothing", "example.com", "v1"))


@case
async def a_stale_version_conflicts(s):
    key, old = await s.create(config_map("a"))
    guard = {"metadata": {"resourceVersion": version(old)}}
    await s.kube.patch(key, {**guard, "data": {"a": "1"}})
    with pytest.raises(Conflict):
        await s.kube.patch(key, {**guard, "data": {"a": "2"}})
    with pytest.raises(Conflict):
        await s.kube.replace(old)


@case
async def another_uid_conflicts(s):
    key, _ = await s.create(config_map("a"))
    with pytest.raises(Conflict):
        await s.kube.patch(key, {"metadata": {"uid": OTHER_UID}, "data": {"a": "1"}})
    with pytest.raises(Conflict):
        await s.kube.delete(key, uid=OTHER_UID)
    for name in ("a", "missing"):
        with pytest.raises(Conflict):
            await s.apply(config_map(name, uid=OTHER_UID))


@case
async def a_copy_with_a_version_cannot_be_created(s):
    with pytest.raises(ApiError, match="resourceVersion should not be set"):
        await s.create(config_map("a", resourceVersion="7"))


@case
async def a_write_that_changes_nothing_keeps_the_version(s):
    key, old = await s.create(config_map("a", {"a": "1"}))
    for patch in ({"data": {"a": "1", "b": None}}, {"metadata": {"labels": {}, "finalizers": []}}):
        assert version(await s.kube.patch(key, patch)) == version(old)
    applied = await s.apply(config_map("b", {"a": "1"}))
    assert version(await s.apply(config_map("b", {"a": "1"}))) == version(applied)


# Generation, subresources and schemas


@case
async def only_the_spec_makes_a_generation(s):
    key, created = await s.create(shop())
    labelled = await s.kube.patch(key, {"metadata": {"labels": {"a": "b"}, "generation": 9}})
    counted = await s.kube.patch(key, {"status": {"shelves": 1}}, subresource="status")
    grown = await s.kube.patch(key, {"spec": {"size": "large"}})
    assert list(map(generation, (created, labelled, counted, grown))) == [1, 1, 1, 2]
    assert generation((await s.create(config_map("a")))[1]) is None


@case
async def an_annotation_makes_a_generation_of_a_deployment(s):
    key, _ = await s.create(deployment("web"))
    before = await s.kube.patch(key, {"metadata": {"labels": {"a": "b"}}})
    after = await s.kube.patch(key, {"metadata": {"annotations": {"a": "b"}}})
    assert generation(after) > generation(before)


@case
async def status_is_written_only_through_its_subresource(s):
    key, created = await s.create({**shop(), "status": {"shelves": 1}})
    assert created.get("status", {}).get("shelves") != 1
    both = {"spec": {"size": "large"}, "status": {"shelves": 2}}
    after = await s.kube.patch(key, both, subresource="status")
    assert (after["spec"]["size"], after["status"]["shelves"]) == ("small", 2)
    after = await s.kube.patch(key, {**both, "status": {"shelves": 3}})
    assert (after["spec"]["size"], after["status"]["shelves"]) == ("large", 2)


@case
async def a_config_map_has_no_status(s):
    key, _ = await s.create(config_map("a"))
    with pytest.raises(NotFound):
        await s.kube.patch(key, {"status": {"a": 1}}, subresource="status")


@case
async def scale_sets_the_replicas(s):
    web = deployment("web")
    web["spec"]["paused"] = True
    key, _ = await s.create(web)
    scale = await s.kube.patch(key, {"spec": {"replicas": 2}}, subresource="scale")
    assert (scale["kind"], scale["spec"]) == ("Scale", {"replicas": 2})
    assert (await s.kube.get(key))["spec"]["replicas"] == 2


@case
async def a_crd_gives_defaults_and_prunes(s):
    key, created = await s.create(shop(prices=None, colour="red"))
    assert created["spec"] == {"shelves": ["main"], "prices": "prices", "size": "small"}
    await s.kube.patch(key, {"spec": {"size": "large"}})
    assert (await s.kube.patch(key, {"spec": {"size": None}}))["spec"] == created["spec"]


@case
async def a_crd_checks_types_enums_and_required_fields(s):
    key, _ = await s.create(shop())
    for field, value in (("size", "huge"), ("prices", 1), ("shelves", [1]), ("shelves", "a")):
        with pytest.raises(Invalid, match=f"spec.{field}"):
            await s.kube.patch(key, {"spec": {field: value}})
    with pytest.raises(Invalid, match="spec: Required value"):
        await s.kube.patch(key, {"spec": None})


@case
async def bad_metadata_and_data_are_invalid(s):
    _, owner = await s.create(config_map("owner"))
    controller = {**reference_to(owner), "controller": True}
    for obj in (
        config_map("Upper_Case"),
        config_map("a", labels={"a": "two words"}),
        config_map("a", annotations={"a": 1}),
        config_map("a", {"a": 1}),
        config_map("a", ownerReferences=[{**controller, "uid": ""}]),
        config_map("a", ownerReferences=[controller, {**controller, "uid": OTHER_UID}]),
    ):
        with pytest.raises(Invalid):
            await s.create(obj)


@case
async def a_secret_takes_text(s):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}
    _, created = await s.create({**secret, "stringData": {"word": "é"}})
    assert (created["data"], created["type"]) == ({"word": "w6k="}, "Opaque")
    assert "stringData" not in created


@case
async def lists_take_selectors(s):
    for name, tier in (("c", "web"), ("a", "web"), ("b", "db")):
        await s.create(config_map(name, labels={"tier": tier}))

    async def names(**selectors):
        found = await s.kube.list(CONFIG_MAP, s.namespace, **selectors)
        return [obj["metadata"]["name"] for obj in found]

    assert await names(labels="tier=web") == ["a", "c"]
    assert await names(fields="metadata.name=b") == ["b"]
    assert await names(labels="tier", fields="metadata.name!=b") == ["a", "c"]


@case
async def the_built_in_kinds_are_served_as_described(s):
    known = {"status", "scale", "resize"}
    described = [served.resource for served in built_in().values()]
    found = await asyncio.gather(*(s.kube.discovery.resolve(each.kind) for each in described))
    assert [(each.plural, each.namespaced, each.subresources & known) for each in found] == [
        (each.plural, each.namespaced, each.subresources) for each in described
    ]
    everything = {each.kind: each for each in await s.kube.discovery.everything()}
    assert "scale" in everything[DEPLOYMENT].subresources


# Patches


def containers(obj):
    spec = obj["spec"].get("template", obj)["spec"]
    return [(each["name"], each["image"], each.get("env")) for each in spec["containers"]]


@case
async def a_merge_patch_replaces_a_list_and_a_strategic_one_merges_it(s):
    key, _ = await s.create(deployment("web", [container("a"), container("b")]))

    async def patched(type, *items):
        patch = {"spec": {"template": {"spec": {"containers": list(items)}}}}
        return [each[:2] for each in containers(await s.kube.patch(key, patch, type=type))]

    a, b, c = ((name, f"registry.example/{name}:1") for name in "abc")
    assert await patched("strategic", {"name": "b", "image": "new"}) == [a, ("b", "new")]
    assert await patched("strategic", container("c")) == [c, a, ("b", "new")]
    assert await patched("merge", container("b")) == [b]


@case
async def a_custom_kind_takes_no_strategic_patch(s):
    key, _ = await s.create(shop())
    with pytest.raises(ApiError) as refused:
        await s.kube.patch(key, {"spec": {"size": "large"}}, type="strategic")
    assert refused.value.code == 415


@case
async def a_pod_is_resized_by_container(s):
    waiting = pod("web")
    small = {"requests": {"cpu": "100m"}}
    waiting["spec"] = {"containers": [container(name, resources=small) for name in "ab"]}
    waiting["spec"]["schedulerName"] = "none"
    key, _ = await s.create(waiting)
    patch = {"spec": {"containers": [{"name": "b", "resources": {"requests": {"cpu": "200m"}}}]}}
    resized = await s.kube.patch(key, patch, type="strategic", subresource="resize")
    cpu = [each["resources"]["requests"]["cpu"] for each in resized["spec"]["containers"]]
    assert (key.kind, cpu, generation(resized)) == (POD, ["100m", "200m"], 2)


@case
async def apply_removes_only_what_its_manager_has_dropped(s):
    await s.apply(config_map("a", {"mine": "1", "shared": "1", "taken": "1"}, labels={"a": "b"}))
    await s.apply(config_map("a", {"shared": "1", "theirs": "1"}), s.other)
    await s.other.patch(Key(s.namespace, CONFIG_MAP, "a"), {"data": {"taken": "2"}})
    after = await s.apply(config_map("a"))
    assert after["data"] == {"shared": "1", "taken": "2", "theirs": "1"}
    assert "labels" not in after["metadata"]


@case
async def apply_takes_a_field_from_another_manager(s):
    await s.apply(config_map("a", {"a": "1", "b": "1"}), s.other)
    after = await s.apply(config_map("a", {"a": "2"}))
    owners = {
        (each["manager"], each["operation"]): each["fieldsV1"]
        for each in after["metadata"]["managedFields"]
    }
    assert owners == {
        ("first", "Apply"): {"f:data": {"f:a": {}}},
        ("second", "Apply"): {"f:data": {"f:b": {}}},
    }
    assert (await s.apply(config_map("a")))["data"] == {"b": "1"}


@case
async def apply_merges_containers_and_finalizers(s):
    env = [{"name": "A", "value": "1"}]
    await s.apply(deployment("web", [container("a", env=env), container("b")], finalizers=[HOLD]))
    theirs = deployment("web", [container("c")], finalizers=["example.com/other"])
    await s.apply(theirs, s.other)
    after = await s.apply(deployment("web", [container("a")]))
    assert [(name, env) for name, _, env in containers(after)] == [("a", None), ("c", None)]
    assert after["metadata"]["finalizers"] == ["example.com/other"]
    await s.apply(deployment("web", [container("c")]), s.other)


@case
async def apply_replaces_a_list_of_a_crd_and_a_dropped_field_takes_its_default(s):
    await s.apply(shop(shelves=["a"]), s.other)
    assert (await s.apply(shop(shelves=["b"], size="large")))["spec"]["shelves"] == ["b"]
    assert (await s.apply(shop(shelves=["b"])))["spec"]["size"] == "small"


# Deletion


@case
async def a_finalizer_holds_an_object(s):
    wanted = shop()
    wanted["metadata"]["finalizers"] = [HOLD]
    key, _ = await s.create(wanted)
    held = await s.kube.delete(key)
    assert (bool(held["metadata"]["deletionTimestamp"]), generation(held)) == (True, 2)
    assert version(await s.kube.delete(key)) == version(held)
    with pytest.raises(Invalid, match="finalizers"):
        await s.kube.patch(key, {"metadata": {"finalizers": [HOLD, "example.com/late"]}})
    await s.kube.patch(key, {"metadata": {"finalizers": None}})
    assert await s.kube.get(key) is None


@case
async def dependents_go_with_their_last_owner(s):
    (one_key, one), (two_key, two) = [await s.create(config_map(name)) for name in ("one", "two")]
    child_key, child = await s.create(owned("child", one))
    grandchild_key, _ = await s.create(owned("grandchild", child))
    shared_key, _ = await s.create(owned("shared", one, two))

    async def has_one_owner():
        owners = (await s.kube.get(shared_key))["metadata"]["ownerReferences"]
        return [owner["name"] for owner in owners] == ["two"]

    await s.kube.delete(one_key)
    await s.gone(child_key)
    await s.gone(grandchild_key)
    await s.until(has_one_owner)
    await s.kube.delete(two_key)
    await s.gone(shared_key)
    await s.gone((await s.create(owned("late", one)))[0])


@case
async def an_orphan_stays(s):
    owner_key, owner = await s.create(config_map("owner"))
    key, _ = await s.create(owned("child", owner))
    await s.kube.delete(owner_key, propagation="Orphan")
    await s.gone(owner_key)
    assert "ownerReferences" not in (await s.kube.get(key))["metadata"]


@case
async def a_foreground_delete_waits_for_a_dependent_that_blocks(s):
    owner_key, owner = await s.create(config_map("owner"))
    key, _ = await s.create(owned("child", owner, block=True, finalizers=[HOLD]))

    async def is_terminating():
        return "deletionTimestamp" in (await s.kube.get(key))["metadata"]

    await s.kube.delete(owner_key, propagation="Foreground")
    await s.until(is_terminating)
    assert (await s.kube.get(owner_key))["metadata"]["finalizers"] == ["foregroundDeletion"]
    await s.kube.patch(key, {"metadata": {"finalizers": None}})
    await s.gone(owner_key)
