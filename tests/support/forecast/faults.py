"""Ways to make a true forecast false. The comparison must notice each."""

from oarlock.fields import dig
from tests.support.forecast.cluster import DEPLOYMENT, REVISION, kind_of
from tests.support.hpa_marker.builders import LABEL


def _objects(forecast, kind):
    return [obj for key, obj in forecast.objects.items() if obj and kind_of(key) == kind]


def _forget_a_controller(forecast):
    forecast.writes -= {write for write in forecast.writes if write[0] == "reloader"}


def _invent_a_write(forecast):
    forecast.writes |= {("hpa-marker", *write[1:]) for write in forecast.writes}


def _forget_a_label(forecast):
    for each in _objects(forecast, DEPLOYMENT):
        dig(each, "metadata", "labels", default={}).pop(LABEL, None)


def _miscount_replicas(forecast):
    for each in _objects(forecast, DEPLOYMENT):
        each["spec"]["replicas"] += 1


def _promise_readiness(forecast):
    for each in _objects(forecast, REVISION):
        for condition in dig(each, "status", "conditions", default=()):
            condition["status"] = "True"


def _forget_a_child(forecast):
    forecast.objects = {k: v for k, v in forecast.objects.items() if kind_of(k) != "Service"}


def _forget_a_deletion(forecast):
    forecast.objects = {key: obj for key, obj in forecast.objects.items() if obj}


def _state_no_end_at_revisions(forecast):
    forecast.ends -= {key for key in forecast.ends if key.split("/")[2].startswith("manual")}


def _state_no_end_at_workloads(forecast):
    forecast.ends -= {key for key in forecast.ends if key.endswith(("/web", "/worker"))}


def _misstate_a_boost(forecast):
    for remarks in forecast.next_pods.values():
        for raised in remarks:
            raised.update(dict.fromkeys(raised, "9/9"))


def _forget_the_boosts(forecast):
    forecast.next_pods.clear()


def _forget_the_servers_refusals(forecast):
    forecast.refused_by_server.clear()


def _forget_the_controllers_refusals(forecast):
    forecast.refused_by_controllers.clear()


def _blame_another_field(forecast):
    forecast.refused_by_controllers = dict.fromkeys(forecast.refused_by_controllers, "spec.other")


def _always_pass(forecast):
    forecast.exit_code = 0


FAULTS = {
    _forget_a_controller: "was not planned",
    _invent_a_write: "did not happen",
    _forget_a_label: LABEL,
    _miscount_replicas: ".spec.replicas",
    _promise_readiness: ".status.conditions",
    _forget_a_child: "exists, against the plan",
    _forget_a_deletion: "does not exist, against the plan",
    _state_no_end_at_revisions: "is past no stated end",
    _state_no_end_at_workloads: "is past no stated end",
    _misstate_a_boost: "9/9",
    _forget_the_boosts: "the plan does not say so",
    _forget_the_servers_refusals: "kubectl failed",
    _forget_the_controllers_refusals: "the plan names no field",
    _blame_another_field: "is not refused for",
    _always_pass: "the exit code is 0",
}
"""Each with words of the difference that it must cause."""
