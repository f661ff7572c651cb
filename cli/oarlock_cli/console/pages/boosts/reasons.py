"""What each reason for which a pod is skipped or capped means."""

from oarlock.v1 import boosts_pb2 as pb

MEANINGS = {
    "NoContainer": "no container policy matches",
    "NoCPU": "the containers have no CPU request or limit to raise",
    "NothingToRaise": "the pod already has that much CPU",
    "RestartsOnResize": "a container would restart when the boost ends",
    "NotResizable": "the pod cannot be resized in place",
    "TooLarge": "the pod has too many containers or annotations",
    "InvalidCPU": "the pod's CPU values are not valid",
    "AlreadyMarked": "the pod is a copy of a boosted pod",
    "Refused": "admission refuses such pods when they are boosted",
    "QoSClass": "more CPU would change the pod's QoS class",
    "LimitRange": "a LimitRange allows no more",
    "Quota": "a ResourceQuota allows no more",
    "MaxCPU": "the boost's max-cpu allows no more",
    "OwnLimit": "the request would exceed the container's limit",
}


def explained(workload: pb.WorkloadReport) -> list[str]:
    """A reason from a later release is left unexplained."""
    reasons = sorted({*workload.skipped, *workload.capped} & MEANINGS.keys())
    return [f"{reason}: {MEANINGS[reason]}" for reason in reasons]
