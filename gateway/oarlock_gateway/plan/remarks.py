"""The remarks that the gateway adds to a controller's."""

from collections.abc import Iterable

from oarlock.errors import one_line
from oarlock.fields import dig, paths
from oarlock.keys import POD, Key, Kind
from oarlock.kube import ApiError
from oarlock.v1 import controller_pb2 as pb
from oarlock_gateway.cache.change import Change

_WORKLOADS = {
    *map(Kind.parse, ("Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps")),
    *map(Kind.parse, ("Job.batch", "CronJob.batch", "ReplicationController")),
}
_DECIDES_PODS = paths(
    f"spec.{name}"
    for name in ("template", "jobTemplate", "replicas", "parallelism", "paused", "suspend")
)


def end(key: Key, message: str) -> pb.Remark:
    return pb.Remark(type=pb.REMARK_TYPE_END, object=str(key), message=one_line(message))


def assumption(key: Key, message: str) -> pb.Remark:
    return pb.Remark(type=pb.REMARK_TYPE_ASSUMPTION, object=str(key), message=one_line(message))


def refusal(key: Key, field: str, message: str) -> pb.Remark:
    return pb.Remark(
        type=pb.REMARK_TYPE_REFUSAL, object=str(key), field=field, message=one_line(message)
    )


def refusal_by_server(key: Key, error: ApiError) -> pb.Remark:
    field = error.causes[0].get("field", "") if error.causes else ""
    return refusal(key, field, f"the API server would refuse it: {error.message}")


def ends_at_pods(changes: Iterable[Change]) -> list[pb.Remark]:
    """Where Kubernetes' own controllers would take over, none of which runs in a plan."""
    messages = {change.key: text for change in changes if (text := _what_kubernetes_does(change))}
    return [end(key, message) for key, message in messages.items()]


def _what_kubernetes_does(change: Change) -> str:
    if change.new and not change.old and change.key.kind == POD:
        return "Kubernetes would schedule and start it"
    if not (change.new and change.key.kind in _WORKLOADS and change.touches(_DECIDES_PODS)):
        return ""
    if all(dig(version.object, "spec", "replicas") == 0 for version in change.versions):
        return ""
    return f"Kubernetes would {'create, replace or remove' if change.old else 'create'} its pods"
