"""What admission makes of a pod. Both the pure decision and the real API server are held to it."""

from dataclasses import dataclass, field

from tests.support.cpu_boost.builders import (
    boost,
    container,
    exactly,
    fixed,
    limit_range,
    percent,
    pod,
    quota,
)

EQUAL = "64Mi/64Mi"


@dataclass
class Case:
    pod: dict
    boost: dict
    cpu: str
    marked: bool = True
    warning: str = ""
    constraints: list = field(default_factory=list)
    """The namespace's LimitRange and ResourceQuota."""


def one(cpu, policy, result, memory="none/none", *, options=None, **more):
    return Case(pod(container(cpu, memory)), boost(policy, **options or {}), result, **more)


def skipped(cpu, policy, warning, memory="none/none", **more):
    return one(cpu, policy, cpu, memory, marked=False, warning=warning, **more)


def untouched(the_pod, warning="", cpu="500m/1"):
    return Case(the_pod, boost(), cpu, marked=False, warning=warning)


def on_resize(resource):
    return [{"resourceName": resource, "restartPolicy": "RestartContainer"}]


EITHER_WAY = {
    "request only": one("250m/none", percent(50), "380m/none"),
    "guaranteed, by percentage": one("1/1", percent(100), "2/2", EQUAL),
    "guaranteed, fixed alike": one("1/1", fixed(2, 2), "2/2", EQUAL),
    "guaranteed, fixed apart": skipped("1/1", fixed(2, 4), "QoS class", EQUAL),
    "guaranteed, fixed request alone": skipped("1/1", fixed(2), "QoS class", EQUAL),
    "would become guaranteed": skipped("500m/1", fixed(2, 2), "QoS class", EQUAL),
    "a missing limit is never added": one("500m/none", fixed(1, 2), "1/none"),
    "no CPU values": skipped("none/none", percent(50), "", EQUAL),
    "zero CPU": skipped("0/none", fixed(1), ""),
    "restarts on a CPU resize": untouched(pod(container(resizePolicy=on_resize("cpu")))),
    "no matching entry": skipped("500m/1", exactly("other", percent(50)), ""),
    "one boosted container marks the pod": Case(
        pod(container("none/none"), container("1/none", name="b")), boost(), "none/none 1500m/none"
    ),
    "the first matching entry wins": Case(
        pod(container("1/none")), boost(percent(10), exactly("app", percent(100))), "1100m/none"
    ),
    "a regex is unanchored": Case(
        pod(container("1/none", name="my-app-1")), boost(percent(20, "app")), "1200m/none"
    ),
    "a sidecar is left alone": Case(
        pod(container("1/none"), initContainers=[container(name="mesh", restartPolicy="Always")]),
        boost(),
        "1500m/none",
    ),
    "a Windows pod": untouched(pod(os={"name": "windows"}), "Windows"),
    "a pod for Windows nodes": untouched(
        pod(nodeSelector={"kubernetes.io/os": "windows"}), "Windows"
    ),
    "pod-level resources": untouched(
        pod(resources={"requests": {"cpu": "600m"}, "limits": {"cpu": "1"}}), "spec.resources"
    ),
    "annotations that leave no room": untouched(
        pod(annotations={"big": "x" * (256 * 1024 - 20)}), "no room"
    ),
    "an endless percentage": one("1/none", percent(2**63 - 1), "1M/none"),
    "a fixed value below a millicore": one("1m/none", fixed("1500u"), "2m/none"),
    "max-cpu caps both and keeps the limit": one(
        "1/3", percent(100), "2/4", options={"max_cpu": "4"}
    ),
    "max-cpu lowers nothing": one("2/3", percent(100), "2/3", options={"max_cpu": "1"}),
    "limits-only cannot keep a pod guaranteed": skipped(
        "1/1", percent(100), "QoS class", EQUAL, options={"limits_only": "true"}
    ),
    "a LimitRange default keeps the limit": one(
        "500m/1", percent(300), "2/4", constraints=[limit_range(default="1")]
    ),
    "a LimitRange default cannot make it guaranteed": one(
        "500m/1", percent(100), "1/2", EQUAL, constraints=[limit_range(default="1")]
    ),
    "a LimitRange max caps": one(
        "500m/1",
        percent(100),
        "1/1200m",
        warning="LimitRange",
        constraints=[limit_range(max="1200m")],
    ),
    "a LimitRange max would make it guaranteed": skipped(
        "500m/1", percent(300), "QoS class", EQUAL, constraints=[limit_range(max="2")]
    ),
    "a LimitRange ratio caps": one(
        "500m/1",
        fixed(1, 8),
        "1/3",
        warning="LimitRange",
        constraints=[limit_range(maxLimitRequestRatio="3")],
    ),
    "a LimitRange for the whole pod": Case(
        pod(container(), container(name="b")),
        boost(),
        "750m/1500m 500m/1",
        warning="LimitRange",
        constraints=[limit_range("Pod", max="2500m")],
    ),
    "a quota with just the room": one(
        "500m/none", percent(100), "1/none", constraints=[quota({"requests.cpu": "1"})]
    ),
    "a quota on requests": skipped(
        "500m/none", percent(100), "ResourceQuota", constraints=[quota({"cpu": "999m"})]
    ),
    "a quota on limits": skipped(
        "500m/1", percent(100), "ResourceQuota", constraints=[quota({"limits.cpu": "1500m"})]
    ),
    "a quota on limits keeps the limit": one(
        "500m/1", percent(100), "1/2", constraints=[quota({"limits.cpu": "2"})]
    ),
    "a quota counts sidecars": Case(
        pod(container("1/none"), initContainers=[container(name="mesh", restartPolicy="Always")]),
        boost(),
        "1/none",
        marked=False,
        warning="ResourceQuota",
        constraints=[quota({"cpu": "1900m"})],
    ),
    "a quota for other pods": one(
        "1/none", percent(100), "2/none", constraints=[quota({"cpu": "1"}, scopes=["Terminating"])]
    ),
}

KEEPING_LIMITS = EITHER_WAY | {
    "burstable": one("500m/1", percent(50), "750m/1500m"),
    "fixed below the current values": one("2/4", fixed(1, 2), "2/4"),
    "a request stops at the limit": one("500m/1", fixed(2), "1/1", warning="exceed its limit"),
    "stopping there would make it guaranteed": skipped("500m/1", fixed(2), "QoS class", EQUAL),
    "limits-only": one("500m/1", percent(100), "500m/2", options={"limits_only": "true"}),
    "restarts on a memory resize": Case(
        pod(container(resizePolicy=on_resize("memory"))), boost(), "750m/1500m"
    ),
}

REMOVING_LIMITS = EITHER_WAY | {
    "burstable": one("500m/1", percent(50), "750m/none"),
    "fixed below the current values": one("2/4", fixed(1, 2), "2/none"),
    "a request above the old limit": one("500m/1", fixed(2), "2/none"),
    "a kept limit rises with the request": one(
        "500m/1", fixed(2), "2/2500m", constraints=[limit_range(default="1")]
    ),
    "would become best effort": one("0/1", percent(50), "0/1500m"),
    "limits-only": one("500m/1", percent(100), "500m/none", options={"limits_only": "true"}),
}
