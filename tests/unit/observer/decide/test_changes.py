"""What two versions of a workload, an HPA or a node show."""

import pytest

from oarlock.objects import merge
from oarlock_observer.model.records import to_line
from tests.support.observer.builders import at, cond, moment
from tests.support.observer.versions import last_facts, observe
from tests.support.observer.workloads import (
    LAST_APPLIED,
    SECRET,
    changes_of,
    managed,
    node,
    pod_template,
    stored,
    with_secret,
    workload,
)

REVISION = "deployment.kubernetes.io/revision"
APP = "spec.template.spec.containers.[app]"


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def in_template(**parts):
    return workload(spec={"template": parts})


def of_kind(api_version, kind, **spec):
    return stored(
        {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec}
    )


def hpa(most=5, cpu=70):
    target = {"type": "Utilization", "averageUtilization": cpu}
    return of_kind(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        scaleTargetRef={"kind": "Deployment", "name": "web"},
        maxReplicas=most,
        metrics=[{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    )


def cron_job(schedule, image):
    job = {"spec": {"template": pod_template(image)}}
    return of_kind("batch/v1", "CronJob", schedule=schedule, jobTemplate=job)


def custom(replicas, image, pin):
    workers = [{"name": "gpu", "replicas": replicas, "template": pod_template(image)}]
    return of_kind("example.com/v1", "Farm", workers=workers, pin=pin)


def probed(path, period):
    return workload(livenessProbe={"httpGet": {"port": 80, "path": path}, "periodSeconds": period})


SIDECAR = {"name": "log", "image": "log:1", "args": ["-v"], "env": env(A="1")}
RESTARTED = "kubectl.kubernetes.io/restartedAt"
TAINT = {"key": "gpu", "effect": "NoExecute"}

CHANGES = {
    "an image": (
        workload(),
        workload(image="app:2"),
        ["containers[app].image changed app:1 app:2"],
    ),
    "replicas, to none": (
        workload(),
        workload(spec={"replicas": 0}),
        ["spec.replicas changed 2 0"],
    ),
    "resources": (
        workload(resources={"limits": {"memory": "1Gi", "cpu": "1"}}),
        workload(resources={"limits": {"memory": "256Mi"}}),
        [
            "containers[app].resources.limits.cpu removed 1",
            "containers[app].resources.limits.memory changed 1Gi 256Mi",
        ],
    ),
    "variables, by name only": (
        workload(env=env(A="1", B="2", SAME="3")),
        workload(env=env(A="9", C="2", SAME="3")),
        [
            "containers[app].env[A] changed",
            "containers[app].env[B] removed",
            "containers[app].env[C] added",
        ],
    ),
    "only the order of variables": (
        workload(env=env(A="1", B="2")),
        workload(env=env(B="2", A="1")),
        ["spec.template changed"],
    ),
    "a command's presence": (
        workload(args=["-a"]),
        workload(args=["-b"], command=["run"]),
        ["containers[app].args changed", "containers[app].command added"],
    ),
    "a probe": (
        probed("/up", 10),
        probed("/health", 1),
        [
            "containers[app].livenessProbe changed "
            "httpGet :80/up period=10s httpGet :80/health period=1s"
        ],
    ),
    "only what a probe hides": (
        probed("/up?a", 10),
        probed("/up?b", 10),
        ["containers[app].livenessProbe changed"],
    ),
    "a volume": (
        in_template(spec={"volumes": [{"name": "config", "configMap": {"name": "a"}}]}),
        in_template(spec={"volumes": [{"name": "config", "configMap": {"name": "b"}}]}),
        ["volumes[config] changed"],
    ),
    "a whole container": (
        workload(),
        in_template(spec={"initContainers": [SIDECAR]}),
        ["initContainers[log].image added log:1"],
    ),
    "a restart": (
        workload(),
        in_template(metadata={"annotations": {RESTARTED: at(5)}}),
        [f"spec.template.metadata.annotations[{RESTARTED}] added {at(5)}"],
    ),
    "the template's labels and annotations": (
        workload(),
        in_template(metadata={"labels": {"tier": "a"}, "annotations": {"checksum": "1"}}),
        [
            "spec.template.metadata.labels[tier] added a",
            "spec.template.metadata.annotations[checksum] added",
        ],
    ),
    "a field that has no code of its own": (
        workload(),
        in_template(spec={"nodeSelector": {"disk": "ssd"}}),
        ["nodeSelector added"],
    ),
    "a rollback to a ReplicaSet": (
        workload("ReplicaSet", meta={"annotations": {REVISION: "1"}}),
        workload("ReplicaSet", meta={"annotations": {REVISION: "3"}}),
        [f"metadata.annotations[{REVISION}] changed 1 3"],
    ),
    "an adoption": (
        workload(),
        workload(meta={"ownerReferences": [{"kind": "Farm", "name": "x", "controller": True}]}),
        ["metadata.ownerReferences added Farm/x"],
    ),
    "an HPA": (
        hpa(),
        hpa(9, 50),
        ["spec.maxReplicas changed 5 9", "spec.metrics changed cpu 70% cpu 50%"],
    ),
    "a CronJob": (
        cron_job("@daily", "a"),
        cron_job("@hourly", "b"),
        [
            "spec.jobTemplate.containers[app].image changed a b",
            "spec.schedule changed @daily @hourly",
        ],
    ),
    "a custom kind": (
        custom(1, "a", 1234),
        custom(2, "b", 5678),
        [
            "spec.workers[gpu].template.spec.containers[app].image changed a b",
            "spec.workers[gpu].replicas changed 1 2",
            "spec.pin changed",
        ],
    ),
    "familiar names with other shapes": (
        of_kind("example.com/v1", "Odd", image={"token": "a"}, env=[{"x": 1}], resources=["a"]),
        of_kind("example.com/v1", "Odd", image={"token": "b"}, env="text", containers=[1]),
        [
            "spec.image changed",
            "spec.containers added",
            "spec.env changed",
            "spec.resources removed",
        ],
    ),
    "a taint": (node(), node(taints=[TAINT]), ["spec.taints[gpu:NoExecute] added"]),
}


@pytest.mark.parametrize(("before", "after", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_change_names_its_fields(before, after, expected):
    (fact,) = last_facts(before, after)
    assert (fact.reason, changes_of(fact)) == ("changed", expected)


NO_NEWS = {
    "counts": (workload(), workload(status={"replicas": 1})),
    "the object's own metadata": (workload(), workload(meta={"annotations": {LAST_APPLIED: "{}"}})),
    "an HPA's metrics": (hpa(), hpa() | {"status": {"currentReplicas": 3}}),
    "a heartbeat": (
        node(cond("Ready", "True", 1, lastHeartbeatTime=at(1))),
        node(cond("Ready", "True", 1, lastHeartbeatTime=at(300))),
    ),
    "a taint's time": (node(taints=[TAINT]), node(taints=[TAINT | {"timeAdded": at(1)}])),
}


@pytest.mark.parametrize(("before", "after"), NO_NEWS.values(), ids=NO_NEWS)
def test_what_is_no_change(before, after):
    assert last_facts(before, after) == []


def test_no_secret_is_told_or_remembered_and_each_change_of_one_is_noticed():
    first, second = (
        workload(
            spec={"template": with_secret(f"{SECRET}{n}")},
            meta={"annotations": {LAST_APPLIED: SECRET}},
        )
        for n in (1, 2)
    )
    summary, facts = observe(workload(), first, second, workload())
    assert [len(changed.changes) for (changed,) in facts[1:]] == [9, 9, 9]
    assert SECRET not in to_line([facts, summary, observe(first)])


def test_equal_values_have_unrelated_hashes():
    twice = workload(env=env(A="same", B="same"))
    summaries = [observe(obj)[0] for obj in (twice, merge(twice, {"metadata": {"uid": "other"}}))]
    hashes = [value[1] for s in summaries for path, value in s.fields.items() if "env" in path]
    assert len(set(hashes)) == 4


def test_a_huge_change_is_cut_but_keeps_its_image():
    many = env(**{f"V{number}": "x" for number in range(1000)})
    (fact,) = last_facts(workload(), workload(image="app:2", env=many))
    assert (len(fact.changes), fact.details["omittedChanges"]) == (200, 801)
    assert fact.message == (
        "Deployment was changed: containers[app].image from app:1 to app:2, "
        "containers[app].env[V0] added, containers[app].env[V100] added, and 998 more"
    )


def by(*entries, **options):
    return workload(meta={"managedFields": list(entries)}, **options)


HELM = managed(
    "helm", 0, "spec.replicas", f"{APP}.image", f"{APP}.args", f"{APP}.livenessProbe.exec"
)
HELM_WITHOUT_IMAGE = managed("helm", 0, "spec.replicas")
SET_IMAGE = managed("kubectl-set", 7, f"{APP}.image")
SCALE = managed("autoscaler", None, "spec.replicas", subresource="scale")
THREE, PROBE = {"replicas": 3}, {"exec": {}}

AUTHORS = {
    "whoever took the field": (
        [by(HELM), by(HELM_WITHOUT_IMAGE, SET_IMAGE, image="b")],
        ("kubectl-set", moment(7)),
    ),
    "the same manager again within a second": (
        [by(SET_IMAGE), by(SET_IMAGE, image="b")],
        ("kubectl-set", moment(7)),
    ),
    "a scale, whose entry has no time": (
        [by(SET_IMAGE, SCALE), by(SET_IMAGE, SCALE, spec=THREE)],
        ("autoscaler", None),
    ),
    "a removal by one whose time moved": (
        [by(HELM, args=["a"]), by(HELM | {"time": at(9)})],
        ("helm", moment(9)),
    ),
    "a removal that left no trace": ([by(HELM, args=["a"]), by(HELM)], ("", None)),
    "the same, after an unrelated write": (
        [by(HELM, args=["a"]), by(HELM, SET_IMAGE, args=["a"]), by(HELM, SET_IMAGE)],
        ("", None),
    ),
    "a part of a probe that someone removed": (
        [by(HELM, livenessProbe=PROBE | {"periodSeconds": 1}), by(HELM, livenessProbe=PROBE)],
        ("", None),
    ),
    "a manager that speaks two versions of the API": (
        [
            by(HELM | {"apiVersion": "v1"}, HELM_WITHOUT_IMAGE, args=["a"]),
            by(HELM | {"apiVersion": "v1", "time": at(9)}, HELM_WITHOUT_IMAGE),
        ],
        ("helm", moment(9)),
    ),
    "a manager that the API server made up": (
        [by(), by(managed("before-first-apply", 3, f"{APP}.image"), image="b")],
        ("", None),
    ),
    "a gateway that sends no managers": ([by(), by(image="b")], ("", None)),
}


@pytest.mark.parametrize(("versions", "expected"), AUTHORS.values(), ids=AUTHORS)
def test_a_manager_is_named_only_if_it_is_proven(versions, expected):
    (fact,) = last_facts(*versions)
    assert (fact.manager, fact.time) == expected


def test_after_a_gap_each_field_goes_to_its_own_manager():
    after = by(SET_IMAGE, SCALE, image="b", spec=THREE)
    facts = last_facts(by(HELM, args=["a"]), after, backfilled=[1])
    assert [(fact.manager, fact.time, *changes_of(fact)) for fact in facts] == [
        ("autoscaler", None, "spec.replicas changed 2 3"),
        ("", None, "containers[app].args removed"),
        ("kubectl-set", moment(7), "containers[app].image changed app:1 b"),
    ]
    assert len({fact.discriminator for fact in facts}) == 3


def test_after_a_gap_the_last_to_change_an_atomic_list_is_not_named_for_all_of_it():
    def tainted(manager, seconds, *keys):
        meta = {"managedFields": [managed(manager, seconds, "spec.taints")]}
        return node(meta=meta, taints=[TAINT | {"key": key} for key in keys])

    versions = [tainted("alice", 1, "a"), tainted("alice", 2, "a", "b")]
    versions.append(tainted("bob", 3, "a", "b", "c"))
    assert [fact.manager for (fact,) in observe(*versions)[1]] == ["alice", "alice", "bob"]
    (fact,) = last_facts(versions[0], versions[2], backfilled=[1])
    assert (fact.manager, len(fact.changes)) == ("", 2)


def test_of_a_deployment_s_replica_set_only_the_images_and_the_count_are_remembered():
    meta = {"labels": {"pod-template-hash": "1"}}
    before, after = (workload("ReplicaSet", meta=meta, env=env(A=value)) for value in "12")
    summary, (_, (changed,)) = observe(before, after)
    assert {"spec.replicas", "spec.template.spec.containers[app].image"} <= summary.fields.keys()
    assert not any("env" in path for path in summary.fields)
    assert changes_of(changed) == ["spec.template changed"]
