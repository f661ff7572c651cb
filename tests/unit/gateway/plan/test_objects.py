"""What inputs, writes and deletions do to a plan's objects."""

import json

import pytest

from oarlock import Kind, Reads, Root, limits
from oarlock.errors import InvalidInput
from oarlock.keys import CONFIG_MAP, DEPLOYMENT, NAMESPACE, SECRET
from oarlock.objects import is_terminating, merge
from oarlock.v1 import plan_pb2 as pb
from oarlock.v1.controller_pb2 import REMARK_TYPE_ASSUMPTION, REMARK_TYPE_END, REMARK_TYPE_REFUSAL
from tests.support.gateway.planned_controllers import COPIER, PARENT, config, copy, thing
from tests.support.gateway.planning import THING, Cluster, controller, obj

pytestmark = pytest.mark.looptime

WATCHES_CONFIG_MAPS = controller("c", copy, reads=[Reads(CONFIG_MAP)])


def owned_by(*owners, **more):
    references = [
        {"apiVersion": o["apiVersion"], "kind": o["kind"], "blockOwnerDeletion": True}
        | {name: o["metadata"][name] for name in ("name", "uid")}
        for o in owners
    ]
    return {"ownerReferences": references, **more}


async def test_a_dry_runs_answer_replaces_the_object_and_one_as_written_is_merged():
    async with Cluster(COPIER) as cluster:
        stored = cluster.put(thing("t", value="v", other=1))
        await cluster.settle()
        replaced = await cluster.plan({**stored, "spec": {"value": "w"}, "status": {"value": "w"}})
        merged = await cluster.plan(thing("t", value="w"))
        same = await cluster.plan(stored)
    assert replaced.after["t"]["spec"] == {"value": "w"}
    assert json.loads(replaced.writes[0].before)["status"] == {"value": "v"}
    assert merged.after["t"]["spec"] == {"value": "w", "other": 1}
    assert merged.after["t"]["metadata"]["generation"] == 2
    assert (same.inputs[0].effect, same.end.runs) == (pb.PLAN_EFFECT_UNCHANGED, 0)


LEFT_OUT = pb.PLAN_EFFECT_LEFT_OUT
INPUTS = {
    "a Secret": (obj(SECRET, "s", data={"k": "hunter2"}), LEFT_OUT, REMARK_TYPE_END),
    "another install's": (thing("t", "elsewhere"), LEFT_OUT, REMARK_TYPE_END),
    "a label's type": (thing("t", metadata={"labels": {"a": 1}}), LEFT_OUT, REMARK_TYPE_REFUSAL),
    "a bad name": (thing("Not_a_name"), LEFT_OUT, REMARK_TYPE_REFUSAL),
    "too deep": (thing("t", deep=json.loads("[" * 600 + "]" * 600)), LEFT_OUT, REMARK_TYPE_END),
    "another version": (
        thing("t") | {"apiVersion": "example.com/v1beta1"},
        pb.PLAN_EFFECT_CREATED,
        REMARK_TYPE_ASSUMPTION,
    ),
    "a workload": (obj(DEPLOYMENT, "d", spec={}), pb.PLAN_EFFECT_NOT_WATCHED, REMARK_TYPE_END),
}


@pytest.mark.parametrize(("given", "effect", "remark"), INPUTS.values(), ids=INPUTS)
async def test_an_unusual_input_gets_a_remark_and_stops_no_other(given, effect, remark):
    async with Cluster(COPIER, namespaces=["a", "b"]) as cluster:
        forecast = await cluster.plan(given, thing("good", value="v"))
    result = forecast.inputs[0]
    assert (result.effect, [each.type for each in result.remarks]) == (effect, [remark])
    assert forecast.after["good"]["status"] == {"value": "v"}
    assert "hunter2" not in forecast.text


@pytest.mark.parametrize(
    ("objects", "options", "message"),
    [
        ([], {}, "either `inputs` or `all`"),
        ([thing("t")], {"all": True}, "not both"),
        ([], {"all": True, "namespace": "A/b"}, "cannot be a namespace"),
        ([thing("t"), "kind: Thing"], {}, r"inputs\[1\] is not the JSON .* malformed"),
        (["[]"], {}, "Expected `object`"),
        ([{"apiVersion": "v1", "metadata": {}}], {}, "missing required field `kind`"),
        ([thing("")], {}, "no metadata.name"),
        ([thing("t")] * 2001, {}, "2,001 inputs are over a plan's limit of 2,000"),
    ],
)
async def test_a_malformed_request_is_refused_with_its_cause(objects, options, message):
    async with Cluster() as cluster:
        with pytest.raises(InvalidInput, match=message):
            await cluster.plan(*objects, **options)


async def test_each_sort_of_write_does_what_it_really_does():
    def deployment(**spec):
        return obj(DEPLOYMENT, "d", spec={"template": {"spec": spec}})

    async def write(ctx):
        own, target = await ctx.object(), await ctx.get(DEPLOYMENT, "d")
        await ctx.apply(obj(CONFIG_MAP, "applied", data=own["spec"]["data"]), reason="apply")
        if own["spec"].get("more") and (doomed := await ctx.get(CONFIG_MAP, "doomed")):
            patch = deployment(containers=[{"name": "b", "image": "2"}])
            await ctx.patch(target, patch, type="strategic", reason="patch one container")
            await ctx.patch(target, {"spec": {"replicas": 3}}, subresource="scale", reason="scale")
            await ctx.delete(doomed, reason="delete")

    async with Cluster(controller("c", write, reads=[Reads(CONFIG_MAP)])) as cluster:
        containers = [{"name": name, "image": "1"} for name in "ab"]
        cluster.put(deployment(containers=containers), config("doomed"))
        cluster.put(thing("t", data={"kept": "1", "dropped": "1"}))
        await cluster.settle()
        change = thing("t", data={"kept": "2", "dropped": None}, more=True)
        forecast = await cluster.plan(change)
        cluster.put(thing("t", data={"kept": "2"}, more=True))
        await cluster.settle()
        real = {key.name: each for key, each in cluster.store.objects.items()}
    ignored = {"metadata": {"resourceVersion": None, "managedFields": None}}
    assert forecast.after == {
        "applied": merge(real["applied"], ignored),
        "d": merge(real["d"], ignored),
        "doomed": None,
    }
    assert (real["applied"]["data"], real["d"]["spec"]["replicas"]) == ({"kept": "2"}, 3)
    [ends] = forecast.steps[-1].remarks
    assert ends.message == "Kubernetes would create, replace or remove its pods"


async def test_a_write_that_the_api_server_would_refuse_names_the_field():
    async with Cluster(PARENT) as cluster:
        [step] = (await cluster.plan(thing("t", child="Not_a_name"))).steps
    assert [(each.type, each.field) for each in step.remarks] == [
        (REMARK_TYPE_REFUSAL, "metadata.name")
    ]


async def test_keys_that_write_one_object_each_see_the_others_write():
    async def join(ctx):
        shared = await ctx.get(CONFIG_MAP, "shared")
        if ctx.key.name not in (value := shared["data"]["value"]):
            await ctx.patch(shared, {"data": {"value": value + ctx.key.name}}, reason="join")

    async with Cluster(controller("c", join)) as cluster:
        forecast = await cluster.plan(config("shared"), *map(thing, "cab"))
    assert (forecast.after["shared"]["data"], len(forecast.writes)) == ({"value": "abc"}, 3)


async def test_a_deletion_waits_for_finalizers_and_then_takes_the_dependents():
    async def finalize(ctx):
        if (own := await ctx.object()) and is_terminating(own):
            await ctx.remove_finalizer(own, "example.com/mine")

    async with Cluster(controller("c", finalize, reads=[Reads(CONFIG_MAP)])) as cluster:
        owner = cluster.put(thing("owner", metadata={"finalizers": ["example.com/mine"]}))
        other = cluster.put(thing("other"))
        child = cluster.put(config("child", metadata=owned_by(owner)))
        cluster.put(config("grandchild", metadata=owned_by(child)))
        cluster.put(config("shared", metadata=owned_by(owner, other)))
        cluster.put(config("held", metadata=owned_by(owner, finalizers=["example.com/other"])))
        await cluster.settle()
        forecast = await cluster.plan(delete=[owner])
    after = forecast.after
    assert [(s.controller, s.cause_step) for s in forecast.steps] == [("c", 0), ("", 1), ("", 2)]
    assert {name for name in after if not after[name]} == {"owner", "child", "grandchild"}
    assert is_terminating(after["held"])
    assert [each["name"] for each in after["shared"]["metadata"]["ownerReferences"]] == ["other"]


@pytest.mark.parametrize(("propagation", "child_stays"), [("Foreground", False), ("Orphan", True)])
async def test_a_controllers_deletion_propagates_as_it_asks(propagation, child_stays):
    async def delete(ctx):
        if owner := await ctx.get(CONFIG_MAP, "owner"):
            await ctx.delete(owner, propagation=propagation, reason="delete")

    async with Cluster(controller("c", delete, reads=[Reads(CONFIG_MAP)])) as cluster:
        cluster.put(config("child", metadata=owned_by(cluster.put(config("owner")))))
        await cluster.settle()
        after = (await cluster.plan(thing("t"))).after
    assert (after["owner"], bool(after["child"])) == (None, child_stays)


async def test_an_owner_of_a_kind_that_nobody_watches_takes_its_dependents():
    async with Cluster(WATCHES_CONFIG_MAPS) as cluster:
        owner = cluster.put(obj(DEPLOYMENT, "owner"))
        cluster.put(*(config(f"child{n}", metadata=owned_by(owner)) for n in range(150)))
        await cluster.settle()
        forecast = await cluster.plan(delete=[owner])
    assert forecast.after == {f"child{n}": None for n in range(150)}
    assert [len(step.writes) for step in forecast.steps] == [100, 50]


async def test_large_dependents_are_spread_over_messages_that_any_client_can_take():
    async with Cluster(WATCHES_CONFIG_MAPS) as cluster:
        owner = cluster.put(config("owner"))
        cluster.put(*(config(f"c{n}", "x" * 100_000, metadata=owned_by(owner)) for n in range(50)))
        await cluster.settle()
        forecast = await cluster.plan(delete=[owner])
    assert len(forecast.writes) == 50
    assert max(step.ByteSize() for step in forecast.steps) < limits.MESSAGE_BYTES


async def test_pause_switches_of_the_wrong_type_pause_nothing():
    switches = obj(CONFIG_MAP, "oarlock-pause", "oarlock-system", {"uid": "u"}, data=5)
    async with Cluster(COPIER) as cluster:
        forecast = await cluster.plan(switches, thing("t", value="v"), delete=[switches])
    assert forecast.after["t"]["status"] == {"value": "v"}


async def test_a_namespace_takes_its_contents_and_a_crd_its_objects():
    crd = obj(
        Kind("CustomResourceDefinition", "apiextensions.k8s.io", "v1"),
        "things.example.com",
        spec={"group": THING.group, "names": {"kind": THING.name}},
    )
    event = Kind("Event", "", "v1")
    reads = [Reads(CONFIG_MAP), Reads(event)]
    async with Cluster(controller("c", copy, Root(THING), reads=reads)) as cluster:
        cluster.put(config("c"), thing("here"), thing("there", "b"), obj(event, "noise"))
        namespace = cluster.put(obj(NAMESPACE, "a", ""))
        await cluster.settle()
        assert (await cluster.plan(delete=[namespace])).after == {"c": None, "here": None}
        assert (await cluster.plan(delete=[crd])).after == {"here": None, "there": None}
