"""Telling drift from what the server and other writers add."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oarlock.children.drift import MANAGED_FIELDS, differences, repair_patch
from oarlock.objects import merge
from tests.support.revision.builders import as_created, container, pod_of, wanted_deployment


def repaired(live, wanted):
    result = merge(live, repair_patch(live, wanted))
    assert repair_patch(result, wanted) == {}
    return result


@pytest.mark.parametrize(
    ("ours", "stored", "drifted"),
    [("0.5", "500m", False), (1, "1", False), ("1024Mi", "1Gi", False), ("1G", "1Gi", True)],
)
def test_quantities_are_compared_by_value(ours, stored, drifted):
    live = as_created(
        wanted := wanted_deployment(containers=[container(resources={"limits": {"cpu": ours}})])
    )
    pod_of(live)["containers"][0]["resources"]["limits"]["cpu"] = stored
    assert bool(repair_patch(live, wanted)) == drifted


def test_what_we_no_longer_want_goes_and_what_others_added_stays():
    live = as_created(wanted_deployment(labels={"old": "1"}))
    live["metadata"]["labels"]["theirs"] = "1"
    pod_of(live)["initContainers"] = [{"name": "mesh-init", "image": "mesh"}]
    pod_of(live)["containers"][0]["env"].insert(1, {"name": "THEIRS"})
    result = repaired(live, wanted_deployment())
    assert result["metadata"]["labels"].keys() & {"old", "theirs"} == {"theirs"}
    assert pod_of(result) == pod_of(live)


def test_our_init_containers_keep_their_order():
    live = as_created(wanted := wanted_deployment(initContainers=[container(), container()]))
    pod_of(live)["initContainers"].reverse()
    assert pod_of(repaired(live, wanted))["initContainers"] == pod_of(wanted)["initContainers"]


@pytest.mark.parametrize("text", ["not JSON", "[]", '{"spec": 5}', "[" * 9999], ids=len)
def test_a_damaged_list_of_fields_is_rewritten(text):
    live = as_created(wanted := wanted_deployment())
    live["metadata"]["annotations"][MANAGED_FIELDS] = text
    assert repaired(live, wanted) == as_created(wanted)


_NAMES = st.sampled_from(["name", "env", "ports", "volumes", "selector", "limits", "labels", "a"])
_ANYTHING = st.recursive(
    st.sampled_from(["", "1", 0, 1, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=3),
    max_leaves=6,
)


@settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(_NAMES, _ANYTHING, max_size=3))
def test_nothing_in_a_field_that_the_crd_leaves_open_looks_like_drift(content):
    wanted = wanted_deployment(dnsConfig=content)
    assert repair_patch(as_created(wanted), wanted) == {}


def test_an_overruled_field_stays_while_others_are_mended_until_either_value_changes():
    live = as_created(wanted := wanted_deployment())
    main = pod_of(live)["containers"][0]
    main["image"] = "mirror.example/web"
    overruled = differences(live, wanted).keys()
    main["terminationMessagePolicy"] = "File"
    (result,) = pod_of(merge(live, repair_patch(live, wanted, overruled)))["containers"]
    assert result == pod_of(wanted)["containers"][0] | {"image": "mirror.example/web"}

    assert not overruled & differences(live, wanted_deployment(containers=[container(image="new")]))
    main["image"] = "by-hand"
    assert not overruled & differences(live, wanted)
