"""Creating a Revision gives no more than creating its pods would."""

import pytest

from oarlock.testing import ApiError, eventually
from oarlock_revision.model.errors import InvalidSpec
from tests.support.revision.builders import container, parsed, revision
from tests.support.revision.space import RESTRICTED, bare_pod, message

PRIVILEGED = container(securityContext={"privileged": True})


@pytest.fixture
def author(sandbox, space):
    """A user who may create Revisions, and nothing else."""
    rule = {"apiGroups": ["serving.knative.dev"], "resources": ["revisions"], "verbs": ["create"]}
    api = sandbox.api.with_token(
        sandbox.token("author", space.name, rules=[rule], only_in=space.name)
    )

    def allowed():
        try:
            return api.create(revision(), space.name, dry_run=True)
        except ApiError:
            return None

    eventually(allowed)
    return api


def test_an_author_of_revisions_gets_no_privileged_pod(space, author):
    with pytest.raises(ApiError, match="forbidden"):
        author.create(bare_pod(securityContext={"privileged": True}), space.name)
    capable = container(securityContext={"capabilities": {"add": ["SYS_ADMIN"]}})
    attempts = {
        "spec.containers[0].securityContext.privileged": {"containers": [PRIVILEGED]},
        "spec.initContainers[0].securityContext.privileged": {"initContainers": [PRIVILEGED]},
        "spec.containers[0].securityContext.capabilities.add": {"containers": [capable]},
        "spec.volumes[0].hostPath": {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]},
        "spec.hostNetwork": {"hostNetwork": True},
        "spec.hostPID": {"hostPID": True},
        "spec.hostIPC": {"hostIPC": True},
    }
    for number, spec in enumerate(attempts.values()):
        author.create(revision(f"try-{number}", **spec), space.name)
    for number, field in enumerate(attempts):
        refused = space.wait(f"try-{number}", Ready="False/InvalidSpec")
        assert message(refused).startswith(f"{field}: is refused unless the operator")
    assert space.api.list("Deployment", space.name) == []


def test_pod_security_admission_still_judges_the_pods(space, author):
    space.enforce("restricted")
    author.create(revision(), space.name)
    assert "violates PodSecurity" in message(space.wait(Ready="False/FailedCreate"))
    assert space.pods() == []


def test_what_restricted_allows_runs(space):
    space.enforce("restricted")
    context = RESTRICTED | {"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}}
    assert space.admits(bare_pod(securityContext=context))
    sidecar = container(
        securityContext=context,
        restartPolicy="Always",
        ports=[{"name": "metrics", "containerPort": 90}],
        lifecycle={"preStop": {"sleep": {"seconds": 1}}},
    )
    space.run(containers=[container(securityContext=context)], initContainers=[sidecar])
    assert "oarlock.dev/overruled" not in space.get()["status"]["annotations"]


def test_a_privilege_is_what_baseline_refuses(space):
    capabilities = (
        *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "SETFCAP"),
        *("NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT", "NET_RAW", "NET_ADMIN"),
        *("SYS_ADMIN", "SYS_PTRACE", "ALL", "CAP_CHOWN", "chown"),
    )
    types = ("container_t", "container_init_t", "container_kvm_t", "container_engine_t", "spc_t")
    cases = [
        *({"securityContext": {"capabilities": {"add": ["KILL", each]}}} for each in capabilities),
        *({"securityContext": {"seLinuxOptions": {"type": each}}} for each in types),
        *({"ports": [{"containerPort": 80, "hostPort": each}]} for each in (0, 80)),
    ]

    def accepted(fields):
        try:
            return bool(parsed(revision(initContainers=[container(**fields)])))
        except InvalidSpec:
            return False

    space.enforce("baseline")
    assert [case for case in cases if accepted(case) != space.admits(bare_pod(**case))] == []
