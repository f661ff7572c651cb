"""The two kinds of boost. A boost of either is identified by its Key, which a pod's label gives."""

from oarlock.keys import Key, Kind, Object
from oarlock.objects import labels
from oarlock_cpu_boost.model.marks import MARK

BOOST = Kind("StartupCPUBoost", "autoscaling.x-k8s.io", "v1alpha1")
CLUSTER_BOOST = Kind("ClusterStartupCPUBoost", "oarlock.dev", "v1alpha1")

_CLUSTER_PREFIX = "cluster_"
"""No object's name has an underscore. So whatever knows only the namespaced kind finds no boost of
this name, and an earlier Oarlock reverts the pod as one whose boost is gone."""

_MAX_LABEL_VALUE = 63


def label_value(boost: Key) -> str:
    """What the label of the boost's pods says."""
    return _CLUSTER_PREFIX + boost.name if boost.kind == CLUSTER_BOOST else boost.name


def max_name_length(kind: Kind) -> int:
    return _MAX_LABEL_VALUE - len(label_value(Key("", kind, "")))


def labelled_boost(namespace: str, value: str) -> Key:
    """The boost that a label's value stands for on a pod in this namespace."""
    if value.startswith(_CLUSTER_PREFIX):
        return Key("", CLUSTER_BOOST, value.removeprefix(_CLUSTER_PREFIX))
    return Key(namespace, BOOST, value)


def owning_boost(pod: Object) -> Key | None:
    """The boost that a stored pod's label names, which need not exist. None if it has no label."""
    value = labels(pod).get(MARK)
    return labelled_boost(pod["metadata"].get("namespace", ""), value) if value else None
