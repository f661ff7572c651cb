"""Reading an object into a model, and what a write of it holds."""

from datetime import UTC, datetime

import pytest
from pydantic import Field, SecretStr

from oarlock import Condition, Model, Terminal
from oarlock.objects import merge_patch
from oarlock.resources.changes import changes_to, whole_status
from tests.support.typed_kinds import Limits, Route, Site, SiteStatus, site

NOW, EARLIER = datetime(2026, 1, 31, 10, 0, 0, 250, tzinfo=UTC), "2026-01-01T00:00:00Z"
THEIRS = {"type": "Audited", "status": "True", "lastTransitionTime": EARLIER, "by": "them"}


def test_names_are_snake_case_in_python_and_camel_case_in_json():
    parsed = Site.parse(site(limits={"maxSize": 5, "k8sClass": "a"}))
    assert parsed.spec.limits == Limits(max_size=5, k8s_class="a")
    assert parsed.to_object()["spec"]["limits"] == {"maxSize": 5, "k8sClass": "a"}
    assert (str(parsed.key), parsed.terminating) == ("shop/Site.typed.example.com/web", False)


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"limits": {"maxSize": "big"}}, "spec.limits.maxSize: Input should be a valid integer"),
        ({"routes": [{"path": "/"}, {}]}, "spec.routes[1].path: Field required"),
        ({"byZone": {"a": {"maxSize": 0}}}, "spec.byZone.a.maxSize: Input should be greater"),
        ({"tier": "gold"}, "spec.tier: Input should be 'free' or 'paid'"),
        ({"surge": [1]}, "spec.surge: Input should be"),
        ({"routes": [{}] * 900}, "spec.routes[4].path: Field required; and 895 more"),
    ],
)
def test_an_object_that_does_not_fit_is_terminal_and_names_the_field(spec, fault):
    with pytest.raises(Terminal, match=r"^the Site web is invalid: ") as caught:
        Site.parse(site(**spec))
    assert fault in str(caught.value)


def test_a_fault_does_not_show_the_value():
    with pytest.raises(Terminal) as caught:
        Site.parse(site(limits={"maxSize": "hunter2"}))
    assert "hunter2" not in str(caught.value)


def test_an_object_of_another_kind_does_not_fit():
    with pytest.raises(Terminal, match="the Pod web is not a Site"):
        Site.parse(site() | {"apiVersion": "v1", "kind": "Pod"})


def test_an_untouched_resource_has_no_changes_whatever_its_defaults_and_spellings():
    obj = site(since="2026-01-31T11:00:00+01:00", tags=["b", "a"], new=1, routes=[{"path": "/"}])
    assert changes_to(Site.parse(obj)) == {}


def test_only_what_was_changed_is_written():
    parsed = Site.parse(site(note="old", limits={"maxSize": 5, "new": 1}, extra={"a": {"b": 1}}))
    parsed.spec.note = None
    parsed.spec.limits = Limits(max_size=6)
    parsed.spec.extra["a"]["b"] = 2
    parsed.metadata.labels["team"] = "a"
    parsed.status.url = "for set_status"
    assert changes_to(parsed) == {
        "metadata": {"labels": {"team": "a"}},
        "spec": {"note": None, "limits": {"maxSize": 6}, "extra": {"a": {"b": 2}}},
    }


def test_an_entry_of_a_list_keeps_its_own_unknown_fields_when_it_moves():
    parsed = Site.parse(site(routes=[{"path": "/a", "new": 1}, {"path": "/b", "new": 2}]))
    parsed.spec.routes = [parsed.spec.routes[1], Route(path="/c")]
    routes = changes_to(parsed)["spec"]["routes"]
    assert routes == [{"path": "/b", "port": 80, "new": 2}, {"path": "/c", "port": 80}]


@pytest.mark.parametrize("form", [Site.parse, dict], ids=["typed", "dict"])
def test_a_new_status_keeps_unknown_fields_and_the_conditions_of_others(form):
    obj = form(site({"url": "old", "new": 1, "conditions": [THEIRS]}))
    stored = whole_status(obj, SiteStatus(), [], NOW)
    assert stored == {"new": 1, "observedGeneration": 3, "conditions": [THEIRS]}


def test_a_new_status_keeps_nested_unknown_fields():
    parsed = Site.parse(site({"limits": {"maxSize": 1, "k8sClass": "a", "new": 1}}))
    stored = whole_status(parsed, SiteStatus(limits=Limits(max_size=2)), [], NOW)
    assert stored["limits"] == {"maxSize": 2, "new": 1}


@pytest.mark.parametrize("given_in", ["the argument", "the status"])
@pytest.mark.parametrize(
    ("before", "since"),
    [(None, "2026-01-31T10:00:00Z"), ("False", "2026-01-31T10:00:00Z"), ("True", EARLIER)],
)
def test_a_conditions_time_moves_only_with_its_status(given_in, before, since):
    old = {"type": "Ready", "status": before, "reason": "Old", "lastTransitionTime": EARLIER}
    parsed = Site.parse(site({"conditions": [old | {"observedGeneration": 2}]} if before else None))
    ready = [Condition.true("Ready", "New")]
    if given_in == "the status":
        stored = whole_status(parsed, SiteStatus(conditions=ready), [], NOW)
    else:
        stored = whole_status(parsed, SiteStatus(), ready, NOW)
    new = {"status": "True", "reason": "New", "message": "", "lastTransitionTime": since}
    assert stored["conditions"] == [old | new | {"observedGeneration": 3}]


def test_conditions_keep_their_places_and_one_that_was_not_judged_keeps_its_generation():
    conditions = [{"type": "Ready", "status": "False"}, THEIRS | {"observedGeneration": 1}]
    judged = [Condition.unknown("New", "Waiting"), {"type": "Ready", "status": "True"}]
    stored = whole_status(site({"conditions": conditions}), {}, judged, NOW)["conditions"]
    seen = [(entry["type"], entry["observedGeneration"]) for entry in stored]
    assert seen == [("Ready", 3), ("Audited", 1), ("New", 3)]


def test_an_empty_list_of_its_own_removes_the_conditions():
    parsed = Site.parse(site({"conditions": [THEIRS]}))
    assert whole_status(parsed, SiteStatus(conditions=[]), [], NOW)["conditions"] == []


def test_a_dict_with_no_conditions_is_the_whole_status():
    assert whole_status(site({"conditions": [THEIRS], "b": 1}), {"a": 1}, [], NOW) == {"a": 1}


class OwnStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    zones: set[str] | None = None
    password: SecretStr | None = None


def test_a_status_of_any_model_keeps_the_conditions_of_others():
    ready = [Condition.true("Ready", "Yes")]
    stored = whole_status(site({"conditions": [THEIRS]}), OwnStatus(), ready, NOW)
    assert [entry["type"] for entry in stored["conditions"]] == ["Audited", "Ready"]


def test_a_set_is_written_in_order_and_a_secret_as_it_is():
    status = OwnStatus(zones=set("fedcba"), password="hunter2")
    assert whole_status(site(), status, [], NOW) == {"zones": [*"abcdef"], "password": "hunter2"}


@pytest.mark.parametrize(
    ("status", "cause"),
    [(SiteStatus(ulr="a"), "no field ulr; did you mean url"), (Limits(), "no field conditions")],
)
def test_a_status_field_that_the_server_would_drop_is_refused(status, cause):
    with pytest.raises(Terminal, match=cause):
        whole_status(site(), status, [Condition.true("Ready", "Yes")], NOW)


def test_a_none_within_a_status_is_no_change():
    assert merge_patch({"inner": {}}, {"inner": {"note": None}}) == {}
