"""Pinning images, with a real registry."""

import json

import pytest
from aiohttp import web

from oarlock.testing import eventually
from tests.support.revision.builders import DIGEST, STATE, build_ref, container, job, pod_of
from tests.support.revision.registry import PASSWORD, basic, pull_secret
from tests.support.revision.space import ACCOUNT, NAME, SERVING, Space, bare_pod, message


@pytest.fixture(scope="module", autouse=True)
def _allowing_the_registry(sandbox, running_registry):
    settings = {
        "allowed-registries": running_registry.host,
        "registry-ca-file": running_registry.ca_file,
        "digest-resolution-timeout": "5m",
        "log-level": "debug",
    }
    with sandbox.changed(NAME, settings):
        yield


def from_registry(registry, name, **spec):
    return {"containers": [container(image=f"{registry.host}/{name}")], **spec}


def images_of(pod):
    return [each["image"] for each in (*pod["containers"], *pod.get("initContainers", ()))]


def test_moving_a_tag_does_not_move_the_pods(space, registry):
    pinned = [
        f"{registry.host}/{name}@{registry.push(f'{name}:latest')}" for name in ("app", "init")
    ]
    init = [container(image=f"{registry.host}/init")]
    status = space.run(**from_registry(registry, "app", initContainers=init))["status"]
    assert status["containerStatuses"] == [{"name": "user-container", "imageDigest": pinned[0]}]
    assert status["initContainerStatuses"] == [{"name": "init-container", "imageDigest": pinned[1]}]

    moved = registry.push("app:latest")
    registry.requests.clear()
    space.annotate({STATE: "Retired"})
    space.wait(Ready="False/Inactive")
    space.sandbox.restart(NAME)
    space.annotate({STATE: "Active"})
    space.wait(**SERVING)
    assert images_of(pod_of(space.deployment())) == images_of(space.pods()[0]["spec"]) == pinned
    assert registry.logins_sent("app") == []

    space.run("next", **from_registry(registry, "app"))
    assert images_of(pod_of(space.deployment("next"))) == [f"{registry.host}/app@{moved}"]


def test_a_hanging_registry_holds_up_no_reconcile(space, registry):
    registry.push("slow:1")
    with registry.hanging():
        space.add(**from_registry(registry, "slow:1"))
        space.wait(Ready="Unknown/ResolvingDigests", ResourcesAvailable="Unknown/ResolvingDigests")
        space.wait_quiet()
        assert space.explain().endswith("(ResolvingDigests)")
        assert space.children() == {}
        given = f"{registry.host}/slow@{DIGEST}"
        other = space.run("other", containers=[container(image=given)])
        assert other["status"]["containerStatuses"][0]["imageDigest"] == given
    space.wait(**SERVING)
    assert registry.logins_sent("slow") == [""]


def test_a_passing_refusal_clears_by_itself(space, registry):
    registry.push("flaky:1")
    registry.override = lambda request: web.Response(status=401)
    space.add(**from_registry(registry, "flaky:1"))
    failed = space.wait(Ready="False/ContainerMissing", ContainerHealthy="False/ContainerMissing")
    assert f"'{registry.host}/flaky:1': 127.0.0.1 answered 401" in message(failed)
    assert space.children() == {}
    registry.reset()
    space.wait(**SERVING)


def test_the_tag_is_read_only_after_the_build(space, registry):
    registry.push("built:1")
    space.add(annotations=build_ref(), **from_registry(registry, "built:1"))
    space.wait(Ready="Unknown/BuildNotFound")
    digest = registry.push("built:1")
    space.create(job(exit_after="0s"))
    space.wait(**SERVING)
    assert images_of(pod_of(space.deployment())) == [f"{registry.host}/built@{digest}"]


def test_logins_are_used_and_shown_nowhere(sandbox, space, registry):
    wrong = "not-the-password"
    for name in ("basic/web:1", "bearer/web:1"):
        registry.push(name)
    space.create(pull_secret("right", registry.host))
    space.create(pull_secret("wrong", registry.host, wrong))
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "puller"}}
    space.create(account | {"imagePullSecrets": [{"name": "right"}]})

    def using(secret):
        return {"imagePullSecrets": [{"name": secret}]}

    space.run("basic", **from_registry(registry, "basic/web:1", **using("right")))
    space.run("bearer", **from_registry(registry, "bearer/web:1", serviceAccountName="puller"))
    space.add("denied", **from_registry(registry, "bearer/web:1", **using("wrong")))
    assert "access is denied" in message(space.wait("denied", Ready="False/ContainerMissing"))

    direct = sandbox.reconcile(NAME, space.key("denied"))
    eventually(lambda: sandbox.spans(direct.trace_id, name="resolve digests"))
    names = ("basic", "bearer", "denied")
    shown = [
        direct,
        *(sandbox.inspect(NAME, space.key(name)) for name in names),
        *(sandbox.status(NAME, space.key(name)) for name in names),
        *(json.dumps(space.api.list(k, space.name)) for k in ("Revision", "Event", "Deployment")),
        *(sandbox.log_path(process).read_text() for process in (NAME, "gateway")),
        sandbox.spans(service=sandbox.spans(direct.trace_id)[0].service),
        sandbox.metrics(NAME).text,
    ]
    text = "".join(map(str, shown))
    stored = [space.get("Secret", name)["data"][".dockerconfigjson"] for name in ("right", "wrong")]
    sent = [basic(word).split()[1] for word in (PASSWORD, wrong)]
    assert [
        each for each in (PASSWORD, wrong, registry.token, *sent, *stored) if each in text
    ] == []


def test_only_the_logins_that_the_pods_get_are_used(space, registry):
    registry.push("basic/own:1")
    space.create(pull_secret("right", registry.host))
    space.create(pull_secret("unrelated", "other.example"))
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "puller"}}
    space.create(account | {"imagePullSecrets": [{"name": "right"}]})
    own = {"serviceAccountName": "puller", "imagePullSecrets": [{"name": "unrelated"}]}
    pod = bare_pod()
    admitted = space.api.create(pod | {"spec": pod["spec"] | own}, space.name, dry_run=True)
    assert admitted["spec"]["imagePullSecrets"] == own["imagePullSecrets"]

    space.add(**from_registry(registry, "basic/own:1", **own))
    assert "no pull secret has a login" in message(space.wait(Ready="False/ContainerMissing"))
    assert set(registry.logins_sent("basic/own")) == {""}


def test_another_namespaces_secret_is_out_of_reach(sandbox, space, registry):
    registry.push("basic/private:1")
    theirs = Space(sandbox, sandbox.create_namespace())
    try:
        theirs.create(pull_secret("login", registry.host))
        private = from_registry(registry, "basic/private:1", imagePullSecrets=[{"name": "login"}])
        theirs.run(**private)
        registry.requests.clear()

        space.add(**private)
        assert "login does not exist" in message(space.wait(Ready="False/ContainerMissing"))
        path = f"../../{theirs.name}/secrets/login"
        space.add("by-path", **private | {"imagePullSecrets": [{"name": path}]})
        assert "imagePullSecrets[0]" in message(space.wait("by-path", Ready="False/InvalidSpec"))
        assert set(registry.logins_sent("basic/private")) == {""}
        reads = sandbox.audit.requests(account=ACCOUNT, resource="secrets", namespace=theirs.name)
        assert [read.verb for read in reads] == ["get"]
    finally:
        sandbox.api.delete("Namespace", theirs.name)
