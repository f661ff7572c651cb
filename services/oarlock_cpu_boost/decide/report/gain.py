"""Whether a workload's boosted pods are Ready sooner than its control pods, or what is lacking."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cpu_boost.decide.report.ranks import Shift, Stratum, shift
from oarlock_cpu_boost.model.figures.stored import StartUp, WorkloadFigures

MIN_SAMPLES = 5
"""In each group. With fewer, one odd pod decides the interval, or there is none."""

_NEVER = 1e9
"""The time of a pod that did not become Ready. Leaving it out would flatter its group."""
_MAX_NEVER_SHARE = 0.25
_RESOLUTION_SECONDS = 1.0
"""Of a pod's timestamps."""
_NEGLIGIBLE_SHARE = 0.05


def judge_gain(figures: WorkloadFigures, control_percent: int) -> pb.Gain:
    if not figures.boosted and not figures.control:
        return _unknown("no pod has been boosted")
    if not control_percent and not any(each.control for each in figures.start_ups):
        return _unknown("there is no control group to compare with")
    if lacking := _lacking(figures.start_ups):
        return _unknown(f"it needs the start-up of {lacking}")

    compared = _comparable(figures.start_ups)
    if lacking := _lacking(compared):
        return _unknown(f"the pods differ in images or CPU: it needs {lacking} of the same kind")
    found = shift(_strata(compared))
    if not found:
        return _unknown("the pods differ in images or CPU: it needs more of the same kind")
    groups = _times(compared)
    never_share = max(group.count(_NEVER) / len(group) for group in groups)
    if never_share > _MAX_NEVER_SHARE or max(map(abs, found)) > _NEVER / 2:
        control, boosted = (f"{group.count(_NEVER)} of {len(group)}" for group in groups)
        return _unknown(f"{boosted} boosted and {control} control pods did not become Ready")

    gain = _verdict(found, usual=statistics.median(groups.control))
    if len(compared) < len(figures.start_ups):
        gain.message += (
            f", from the {len(groups.boosted)} boosted and {len(groups.control)} control pods "
            "whose images and CPU occur in both groups"
        )
    return gain


def _verdict(found: Shift, usual: float) -> pb.Gain:
    """`usual` is a control pod's time."""
    estimate, low, high = found
    gain = pb.Gain(low_seconds=low, high_seconds=high)
    if low > 0 or high < 0:
        gain.verdict = pb.GAIN_VERDICT_FASTER if low > 0 else pb.GAIN_VERDICT_SLOWER
        gain.seconds = estimate
        gain.message = f"{abs(estimate):g}s {'faster' if low > 0 else 'slower'}"
        if usual > 0 and estimate <= usual:
            gain.percent = round(100 * estimate / usual, 1)
            gain.message += f", or {abs(gain.percent):.0f}%"
        least, most = sorted((abs(low), abs(high)))
        gain.message += f" (95% interval: {least:g}s to {most:g}s)"
    elif (widest := max(-low, high)) <= max(_RESOLUTION_SECONDS, usual * _NEGLIGIBLE_SHARE):
        gain.verdict = pb.GAIN_VERDICT_NO_DIFFERENCE
        gain.message = f"no difference of more than {max(widest, _RESOLUTION_SECONDS):g}s"
    else:
        gain.verdict = pb.GAIN_VERDICT_UNKNOWN
        gain.message = (
            f"the times vary too much for so few pods: anything from {abs(low):g}s slower "
            f"to {high:g}s faster would fit"
        )
    return gain


def _unknown(lacking: str) -> pb.Gain:
    return pb.Gain(verdict=pb.GAIN_VERDICT_UNKNOWN, message=lacking)


def _lacking(start_ups: Sequence[StartUp]) -> str:
    """Such as `1 more boosted pod and 3 more control pods`."""
    groups = _times(start_ups)
    sizes = {"boosted": len(groups.boosted), "control": len(groups.control)}
    return " and ".join(
        f"{MIN_SAMPLES - have} more {group} pod{'s' * (MIN_SAMPLES - have > 1)}"
        for group, have in sizes.items()
        if have < MIN_SAMPLES
    )


def _comparable(start_ups: Sequence[StartUp]) -> list[StartUp]:
    """Those whose template occurs in both groups. Otherwise a new image could pass for a gain."""
    seen = {(each.template, each.control) for each in start_ups}
    return [each for each in start_ups if (each.template, not each.control) in seen]


def _strata(start_ups: Sequence[StartUp]) -> list[Stratum]:
    by_template = defaultdict(list)
    for each in start_ups:
        by_template[each.template].append(each)
    return [_times(alike) for alike in by_template.values()]


def _times(start_ups: Sequence[StartUp]) -> Stratum:
    control: list[float] = []
    boosted: list[float] = []
    for each in start_ups:
        (control if each.control else boosted).append(
            _NEVER if each.seconds is None else each.seconds
        )
    return Stratum(control, boosted)
