"""Validates a boost of either kind."""

from oarlock.admission import Allow, Review, Verdict
from oarlock_cpu_boost.decide.admission import validate_boost

VALIDATE_PATH = "/validate-autoscaling-x-k8s-io-v1alpha1-startupcpuboost"


async def admit_boost(review: Review) -> Verdict:
    if not review.object:
        return Allow()
    return validate_boost(review.object, review.old_object)
