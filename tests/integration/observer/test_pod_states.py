"""States that a real kubelet reports, written to real pods."""

from oarlock.testing import eventually
from tests.support.observer.builders import (
    cond,
    container,
    ended,
    moment,
    reasons,
    running,
    waiting,
)
from tests.support.observer.observers import event, on_node, pod

SIDECAR = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}
DONE = container(ended(code=0, reason="Completed"))
SERVING = running("o", name="other", ready=True)
STOPPED = container(ended("s", 143, until=10), "s", name="proxy")
INITIALIZED = cond("Initialized", "True", 1)


def manual_pod(name, others=(), **spec):
    made = pod(name, {"app": name}, manual="true")
    made["spec"]["containers"] += [{"name": other, "image": "app:1"} for other in others]
    made["spec"] |= {"restartPolicy": "Never", **spec}
    return made


def report(api, namespace, name, *statuses, sidecar=None, **status):
    """As the pod's kubelet."""
    status = {"phase": "Running", "containerStatuses": list(statuses), **status}
    status["initContainerStatuses"] = [sidecar] if sidecar else []
    steps = [{"op": "add", "path": f"/status/{key}", "value": status[key]} for key in status]
    return api.patch("Pod", name, namespace, steps, type="json", subresource="status")


def kubectl_status(api, namespace, name):
    accept = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
    table = api.request("GET", f"/api/v1/namespaces/{namespace}/pods/{name}", headers=accept)
    return table["rows"][0]["cells"][2]


def test_a_job_whose_sidecar_exits_143_gives_no_warning(sandbox, namespace, observer):
    api, template = sandbox.api, manual_pod("work", initContainers=[SIDECAR])
    template = {"metadata": {"annotations": on_node(manual="true")}, "spec": template["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}}
    api.create(job | {"spec": {"template": template}}, namespace)
    name = eventually(lambda: observer.query(reason="scheduled"))[0].object.name
    proxy = running("s", name="proxy", started=True, ready=True)
    ready = [INITIALIZED, cond("Ready", "True", 3)]
    unready = [INITIALIZED, cond("Ready", "False", 9, "ContainersNotReady")]
    report(api, namespace, name, running(ready=True), sidecar=proxy, conditions=ready)
    report(api, namespace, name, DONE, sidecar=proxy, conditions=unready)
    report(api, namespace, name, DONE, sidecar=STOPPED, phase="Succeeded")

    succeeded = observer.wait_for(name, "succeeded")
    eventually(lambda: api.get("Job", "work", namespace)["status"]["succeeded"])
    stop = observer.query(reason="container_terminated")[-1]
    assert (stop.container, stop.details["exitCode"], stop.type) == ("proxy", "143", "Normal")
    assert "not_ready" in observer.pod_reasons(name)
    assert reasons(observer.query(source="pod", type="Warning")) == []
    assert succeeded.pod_status == kubectl_status(api, namespace, name) == "Completed"


STATES = {
    "ready": ([DONE, SERVING], None, [cond("Ready", "True", 9)]),
    "unready": ([DONE, SERVING], None, [cond("Ready", "False", 9)]),
    "all-done": ([DONE, DONE | {"name": "other"}], None, []),
    "one-failed": ([DONE, container(ended("o"), "o", name="other")], None, []),
    "one-waiting": ([running(), waiting("ErrImagePull", name="other")], None, []),
    "sidecar-down": ([running(), SERVING], STOPPED, [INITIALIZED]),
    "sidecar-and-work-down": ([container(ended()), SERVING], STOPPED, [INITIALIZED]),
    "sidecar-never-up": ([waiting("PodInitializing")], STOPPED, []),
}


def test_a_pods_status_is_the_one_that_kubectl_shows(sandbox, namespace, observer):
    api, found = sandbox.api, {}
    for name, (statuses, sidecar, conditions) in STATES.items():
        early = [SIDECAR] if sidecar else []
        api.create(manual_pod(name, ["other"], initContainers=early, nodeName="none"), namespace)
        marker = cond("PodResizePending", "True", 9, "Deferred")  # so that each has a record
        report(api, namespace, name, *statuses, sidecar=sidecar, conditions=[*conditions, marker])
        found[name] = observer.wait_for(name, "resize_pending").pod_status
    api.create(manual_pod("gated", schedulingGates=[{"name": "example.com/wait"}]), namespace)
    found["gated"] = observer.wait_for("gated", "unschedulable").pod_status
    assert found == {name: kubectl_status(api, namespace, name) for name in found}
    assert (found["ready"], found["unready"]) == ("Running", "NotReady")


def test_a_restart_after_a_start_error_has_a_real_time(sandbox, namespace, observer):
    sandbox.api.create(manual_pod("web", restartPolicy="Always"), namespace)
    first, second = (
        ended(run, 128, "StartError", until=until, startedAt="1970-01-01T00:00:00Z")
        for run, until in (("a", 9), ("b", 20))
    )
    report(sandbox.api, namespace, "web", container(second, "b", 1, first))
    restart = observer.wait_for("web", "container_restarted")
    assert observer.query(reason="container_restarted", since=moment(20)) == [restart]
    assert observer.query(until=moment(0)) == []


def test_a_static_pods_timeline_has_the_events_that_kubectl_describes(sandbox, namespace, observer):
    api, static_uid = sandbox.api, "5f2c9a1be2d7483c9d51e6a07b3f28c4"
    mirror = manual_pod("etcd", nodeName=api.list("Node")[0]["metadata"]["name"])
    mirror["metadata"]["annotations"]["kubernetes.io/config.mirror"] = static_uid

    def note(reason):
        made = event(reason.lower(), namespace, "etcd", "Pod", reason=reason)
        made["involvedObject"]["uid"] = static_uid
        api.create(made)
        return observer.wait_for("etcd", reason)

    note("Pulled")
    uid = api.create(mirror, namespace)["metadata"]["uid"]
    observer.wait_for("etcd", "created")
    assert note("Unhealthy").labels == {"app": "etcd"}
    timeline = observer.timeline("etcd")
    assert (timeline.uid, timeline.other_uids) == (uid, [])
    told = [record.reason for record in timeline.records if record.source == "event"]
    described = sandbox.kubectl("describe", "pod", "etcd", "-n", namespace).stdout
    assert told == [line.split()[1] for line in described.splitlines()[-2:]]
