"""A converged run is not woken by its own writes, and is by every other change."""

import asyncio
import json

import pytest

from oarlock import Done
from oarlock.keys import POD
from oarlock.v1.controller_pb2 import Action
from oarlock_gateway.cache.change import Change
from oarlock_gateway.dispatch.keys.echoes import is_echo
from tests.support.gateway.builders import entry
from tests.support.gateway.in_memory import THING, Installation

pytestmark = pytest.mark.looptime


def writer(*, converged=True, before=0, after=0, target="key"):
    async def reconcile(ctx):
        found = await ctx.get(THING, target)
        await asyncio.sleep(before)
        if not found.get("done"):
            await ctx.patch(found, {"done": True}, reason="finish")
        await asyncio.sleep(after)
        return Done(converged=converged)

    return reconcile


@pytest.mark.parametrize("target", ["key", "child"])
@pytest.mark.parametrize("after", [0, 1], ids=["the result is first", "the event is first"])
@pytest.mark.parametrize(("converged", "runs"), [(True, 1), (False, 2)])
async def test_only_a_converged_run_skips_its_echo(converged, runs, after, target):
    async with Installation(writer(converged=converged, after=after, target=target)) as it:
        it.api.set("child")
        it.api.set("key")
        if not after:
            await asyncio.sleep(0.0005)
            it.api.stall_watches()
            await asyncio.sleep(1)
            it.api.end_watches()
        await asyncio.sleep(20)
        assert (it.api.objects[target]["done"], len(it.runs)) == (True, runs)


@pytest.mark.parametrize(
    ("seconds", "fields"),
    [
        pytest.param(1, {"value": 1}, id="before its write"),
        pytest.param(3, {"value": 1}, id="after its write"),
        pytest.param(9, {"value": 1}, id="after its run"),
        pytest.param(1, {"value": 1, "done": True}, id="whose version its idle write reports"),
    ],
)
async def test_another_writers_change_still_wakes_it(seconds, fields):
    async with Installation(writer(before=2, after=2)) as it:
        it.api.set("key")
        await asyncio.sleep(seconds)
        it.api.set("key", **fields)
        await asyncio.sleep(20)
        assert len(it.runs) == 2


async def test_its_write_wakes_other_keys():
    async def reconcile(ctx):
        child = await ctx.get(THING, "child")
        if ctx.key.name == "key":
            await ctx.patch(child, {"done": True}, reason="finish")
        return Done(converged=True)

    async with Installation(reconcile) as it:
        it.api.set("child")
        it.api.set("key-reader")
        await asyncio.sleep(1)
        it.api.set("key")
        await asyncio.sleep(20)
        assert it.runs == ["key-reader", "key", "key-reader"]


def pod(version, *managers, uid="u", **labels):
    metadata = {"namespace": "ns", "name": "p", "uid": uid, "resourceVersion": version}
    managed = [{"manager": manager} for manager in managers]
    metadata |= {"labels": labels, "generation": int(version), "managedFields": managed}
    return entry({"metadata": metadata}, ["ours", "theirs"])


def action(verb, version="2", uid="u", name="p", **labels):
    patch = json.dumps({"metadata": {"labels": labels}}) if labels else ""
    return Action(
        verb=verb, object=f"ns/Pod/{name}", uid=uid, resource_version=version, patch=patch
    )


@pytest.mark.parametrize(
    ("old", "new", "written", "expected"),
    [
        pytest.param(None, pod("2"), action("create"), True, id="its creation"),
        pytest.param(None, pod("3"), action("create"), False, id="a later version, in a list"),
        pytest.param(None, pod("2"), action("patch", a="1"), False, id="another's creation"),
        pytest.param(
            pod("1"), pod("2", "ours", a="1"), action("apply", a="1"), True, id="its apply"
        ),
        pytest.param(
            pod("1"), pod("2", a="1"), action("patch", name="q", a="1"), False, id="another object"
        ),
        pytest.param(
            pod("1"),
            pod("2", a="1", b="2"),
            action("patch", a="1"),
            False,
            id="a webhook added to it",
        ),
        pytest.param(
            pod("1", a="1"),
            pod("2", "theirs", a="1"),
            action("apply", a="1"),
            False,
            id="a new owner of the field",
        ),
        pytest.param(pod("1"), pod("2", a="1"), action("patch"), False, id="no request body"),
        pytest.param(pod("1"), None, action("delete", ""), True, id="its deletion"),
        pytest.param(
            pod("1"), None, action("delete", "", uid="other"), False, id="a namesake's deletion"
        ),
        pytest.param(
            pod("1"), None, action("delete", "1"), False, id="the end of its grace period"
        ),
    ],
)
def test_what_counts_as_an_echo(old, new, written, expected):
    assert is_echo(Change(POD, old, new, "2"), [written], "ours") == expected
