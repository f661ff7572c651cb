from oarlock.keys import Key
from oarlock.pause import ANNOTATION, pause_reason
from oarlock.v1 import controller_pb2
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.observer_pb2 import ObjectReference, Record
from oarlock_cli.console.pages.overview.concerns import concerns_of
from oarlock_cli.facts.overview.attention import of_keys
from oarlock_cli.facts.overview.pauses import Pause, pauses_in, unlisted_keys
from oarlock_cli.facts.overview.recent_writes import RecentWrites
from oarlock_cli.options import ClientOptions

PAUSED = {"metadata": {"annotations": {ANNOTATION: "it is paused: for now"}}}


def controller(name, ready=True, **fields):
    return pb.ControllerStatus(name=name, replicas=[pb.Replica(ready=ready)], **fields)


def overview(*controllers):
    return pb.OverviewResponse(leading=True, leader="host_1", controllers=controllers)


def concerns(response):
    return concerns_of(response, of_keys(response), ClientOptions())


def test_oarlocks_own_faults_come_first_and_what_is_not_listed_is_counted():
    item = controller_pb2.Attention(object="shop/Pod/web", problem="it is held")
    failing = [pb.KeyNote(key=f"shop/Pod/db-{n}", message="no") for n in range(20)]
    busy = controller("a", attention=[item], attention_count=7, failing=30, failing_keys=failing)
    found = concerns(overview(busy, controller("b", ready=False)))
    titles = [each.title for each in found.listed.values()]
    assert titles[:3] == ["b is down, so its keys wait", "Pod shop/web", "a fails on Pod shop/db-0"]
    assert (len(titles), found.total, found.tone) == (7, 38, "bad")


def test_a_concern_keeps_its_id_when_its_words_change_and_shares_it_with_none():
    def ids(*problems):
        items = [controller_pb2.Attention(object="not a key", problem=each) for each in problems]
        response = overview(controller("a", attention=items, attention_count=len(items)))
        return list(concerns(response).listed)

    assert ids("1 record", "late") == ids("2 records", "late")
    assert len(ids("1 record", "late")) == 2


def test_a_pod_that_needs_approval_can_be_approved_from_its_item():
    problem = "needs approval: oarlock approve db-0 -n shop --policy db --uid 12-ab"
    items = [
        controller_pb2.Attention(object=key, problem=problem)
        for key in ("shop/Pod/db-0", "shop/Deployment.apps/quotes-it")
    ]
    response = overview(controller("a", attention=items, attention_count=2))
    pod, other = concerns(response).listed.values()
    assert pod.problem == "needs approval"
    assert pod.approve_address == "/actions/approve?namespace=shop&pod=db-0&policy=db&uid=12-ab"
    assert not other.approve_address


def test_writes_to_oarlocks_own_config_maps_are_shown_only_for_their_controller():
    def written(controller):
        return [repeats[0].object.namespace for repeats in writes.notable(controller, "system")]

    records = [
        Record(manager="a", object=ObjectReference(api_version="v1", kind="ConfigMap", namespace=n))
        for n in ("system", "shop")
    ]
    writes = RecentWrites(records, more=False)
    assert (written(""), written("a"), written("b")) == (["shop"], ["system", "shop"], [])


def test_each_pause_is_listed_once_with_the_widest_first_and_needs_no_attention():
    by_namespace, by_object = pause_reason("", None, PAUSED), pause_reason("", None, None, PAUSED)
    notes = [pb.KeyNote(key="bank/Pod/db", message=by_object)]
    notes += [pb.KeyNote(key=f"shop/Pod/{name}", message=by_namespace) for name in "xy"]
    response = overview(
        controller("a", paused=3, paused_keys=notes),
        controller("b", paused=10, paused_keys=notes),
        controller("c", paused=50, paused_reason=pause_reason("c", {"data": {"c": "why"}}, None)),
    )
    whole = Pause("why", "c")
    shop, db = (
        Pause("it is paused: for now", key=Key.parse(key))
        for key in ("/Namespace/shop", "bank/Pod/db")
    )
    assert pauses_in(response, None) == [whole, shop, db]
    assert pauses_in(response, "bank") == [whole, db]
    assert unlisted_keys(response) == 7
    assert concerns(response).total == 0
