"""Creating a Revision gives no more than creating its pods would."""

import pytest

from oarlock.testing import ApiError, eventually
from tests.integration.revision.helpers import bare_pod, message
from tests.unit.revision.builders import container, revision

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
    level = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    space.api.patch("Namespace", space.name, "", level)
    space.wait_refused(bare_pod())
    author.create(revision(), space.name)
    assert "violates PodSecurity" in message(space.wait(Ready="False/FailedCreate"))
    assert space.pods() == []
