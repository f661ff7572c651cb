"""The harness against a real control plane and a real gateway, on the same cases."""

import asyncio
import re
from pathlib import Path

import pytest

from oarlock.keys import CONFIG_MAP, Key
from oarlock.kube import Kube
from oarlock.pause import ANNOTATION
from oarlock.testing import Harness, eventually
from tests.support.harness.objects import config_map
from tests.support.harness.server_cases import CASES, Server
from tests.support.harness.shop import Shop, ShopController, shop

pytestmark = pytest.mark.slow

PRICES = config_map("prices", {"tea": "3"})
BEGINNING = [("apply", config_map("directory")), ("apply", PRICES), ("apply", shop())]
STORIES = {
    "a reference that comes late and changes": [
        ("apply", shop()),
        ("apply", PRICES),
        ("patch", CONFIG_MAP, "prices", {"data": {"tea": None, "jam": "4"}}),
    ],
    "children are added and pruned": [
        *BEGINNING,
        ("apply", shop(shelves=["left", "right"], size="large")),
        ("apply", shop(shelves=["right"])),
    ],
    "drift is repaired and other fields stay": [
        *BEGINNING,
        ("patch", CONFIG_MAP, "corner-main", {"data": {"tea": "0", "note": "mine"}}),
        ("delete", CONFIG_MAP, "corner-main"),
    ],
    "a paused key writes nothing until it is resumed": [
        *BEGINNING,
        ("patch", Shop.KIND, "corner", {"metadata": {"annotations": {ANNOTATION: "stocktaking"}}}),
        ("patch", Shop.KIND, "corner", {"spec": {"size": "large"}}),
        ("patch", Shop.KIND, "corner", {"metadata": {"annotations": None}}),
    ],
    "a delete runs the finalizer and takes the children": [
        *BEGINNING,
        ("delete", Shop.KIND, "corner"),
    ],
}
_PARTICULAR = {"resourceVersion", "managedFields", "creationTimestamp", "lastTransitionTime"}


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[4])
        yield module_sandbox_factory(
            services=[], controllers={"shop": "tests.support.harness.shop:ShopController"}
        )


@pytest.fixture
def private_namespace(sandbox):
    """The controller is kept off it, so that a case's Shops change only as it says."""
    name = sandbox.create_namespace()
    sandbox.api.patch("Namespace", name, "", {"metadata": {"annotations": {ANNOTATION: "a case"}}})
    eventually(lambda: sandbox.trigger("shop", f"{name}/none").paused)
    return name


@pytest.mark.parametrize("case", CASES)
async def test_the_real_server_passes(case, sandbox, private_namespace):
    async def until(check):
        async with asyncio.timeout(60):
            while not await check():
                await asyncio.sleep(0.05)

    first = await Kube.connect(sandbox.kubeconfig, manager="first")
    try:
        await case(Server(first, Kube(first.transport, "second"), private_namespace, until))
    finally:
        await first.close()


def comparable(objects):
    uids = {obj["metadata"]["uid"]: str(Key.of(obj)) for obj in objects}

    def plain(value):
        if isinstance(value, dict):
            return {name: plain(each) for name, each in value.items() if name not in _PARTICULAR}
        if isinstance(value, str):
            return re.sub("|".join(uids), lambda uid: uids[uid[0]], value)
        return list(map(plain, value)) if isinstance(value, list) else value

    return [plain(obj) for obj in objects if obj["metadata"]["name"] != "kube-root-ca.crt"]


@pytest.mark.parametrize("story", STORIES)
def test_a_controller_makes_the_same_writes_and_objects(story, sandbox, namespace):
    h, key = Harness(ShopController), f"{namespace}/{Shop.KIND}/corner"

    def agree():
        real, imitated = (
            comparable([*side.list(Shop.KIND, namespace), *side.list(CONFIG_MAP, namespace)])
            for side in (sandbox.api, h)
        )
        assert real == imitated
        logged = sandbox.logs("shop", msg="write", key=key, error=None)
        assert [
            (each["verb"], each["object"], each.get("subresource", ""), each["reason"])
            for each in logged
            if "/Event/" not in each["object"]
        ] == [(each.verb, str(each.key), each.subresource, each.reason) for each in h.writes]
        events = [(e["reason"], e["message"]) for e in sandbox.api.list("Event", namespace)]
        assert sorted(events) == sorted({(each.reason, each.message) for each in h.events})

    for verb, what, *rest in STORIES[story]:
        if verb == "apply":
            obj = {**what, "metadata": {**what["metadata"], "namespace": namespace}}
            h.apply(obj)
            sandbox.api.apply(obj)
        else:
            for side in (h, sandbox.api):
                getattr(side, verb)(what, rest[0], namespace, *rest[1:])
        h.converge()
        eventually(agree)
        if (
            h.runs and h.runs[-1].dry_run
        ):  # nothing changes, so only this shows that the real one has run
            eventually(lambda: sandbox.trigger("shop", key).paused)
            agree()
    assert h.writes
