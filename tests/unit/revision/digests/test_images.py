"""Image references, the logins that fit them, and which are looked up."""

import asyncio
import base64
import json
from types import SimpleNamespace

import pytest

from oarlock import Key
from oarlock.errors import InvalidInput
from oarlock.host.tasks import Tasks
from oarlock_revision.digests.images import Image
from oarlock_revision.digests.keyring import parse_keyring
from oarlock_revision.digests.registry import RegistryClient, RegistryError
from oarlock_revision.digests.resolver import DigestResolver
from oarlock_revision.model.names import REVISION
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.builders import DIGEST, IMAGE, UID, container, parsed, revision


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nginx", ("index.docker.io", "library/nginx", "latest")),
        ("docker.io/nginx:1.2", ("index.docker.io", "library/nginx", "1.2")),
        ("team/app", ("index.docker.io", "team/app", "latest")),
        ("localhost/app", ("localhost", "app", "latest")),
        ("Registry.example:5000/a/b__c:V1", ("registry.example:5000", "a/b__c", "V1")),
    ],
)
def test_a_reference_is_read_as_a_runtime_reads_it(text, parts):
    assert Image.parse(text) == Image(*parts)


@pytest.mark.parametrize(
    "text",
    [
        "ko://a/b",
        "a.example/../b",
        "a.example/b?c",
        "u@a.example/b",
        "a.example:99999/b",
        "a@md5:1",
    ],
)
def test_nothing_but_a_reference_reaches_a_url(text):
    with pytest.raises(InvalidInput):
        Image.parse(text)


def secret(content, type_="dockerconfigjson"):
    data = {f".{type_}": base64.b64encode(json.dumps(content).encode()).decode()}
    return {"type": f"kubernetes.io/{type_}", "data": data}


@pytest.mark.parametrize(
    ("scope", "image", "fits"),
    [
        ("https://index.docker.io/v1/", "nginx", True),
        ("docker.io", "team/app", True),
        ("https://index.docker.io/v1/", "index.docker.io/team/app", True),
        ("https://index.docker.io/v1/", "registry-1.docker.io/team/app", False),
        ("registry-1.docker.io", "registry-1.docker.io/team/app", True),
        ("registry-1.docker.io", "team/app", False),
        ("A.example", "A.example/app", True),
        ("eu-*-a*.example", "eu-west-a1.example/app", True),
        ("ab*ba.example", "aba.example/app", False),
        ("*.example", "a.example/app", True),
        ("*.example", "a.b.example/app", False),
        ("a.example", "a.example:5000/app", False),
        ("a.example", "a.example.other/app", False),
        ("a.example/team", "a.example/team/app", True),
        ("a.example/team", "a.example/other/app", False),
    ],
)
def test_a_login_goes_only_to_its_registry(scope, image, fits):
    keyring = parse_keyring({"s": secret({"auths": {scope: {"username": "u", "password": "p"}}})})
    logins = keyring.logins_for(Image.parse(image))
    assert [login.authorization for login in logins] == ["Basic dTpw"] * fits


def test_a_secret_is_read_as_loosely_as_the_kubelet_reads_it():
    entry = {"Username": "u", "Password": "p", "auth": None}
    keyring = parse_keyring({"s": secret({"Auths": {"a.example": entry}})})
    assert [login.authorization for login in keyring.logins] == ["Basic dTpw"]


def test_a_bad_secret_is_named_but_not_quoted_and_spoils_no_other():
    keyring = parse_keyring(
        {
            "absent": None,
            "broken": secret({"auths": "hunter2"}),
            "legacy": secret({"a.example": {"auth": "dTpwdw"}}, "dockercfg"),
        }
    )
    assert keyring.problems == [
        "the pull secret absent does not exist",
        "the pull secret broken is not a valid Docker configuration",
    ]
    assert [login.authorization for login in keyring.logins] == ["Basic dTpwdw=="]
    assert "dTpwdw" not in repr(keyring)


@pytest.fixture
async def look_up(monkeypatch):
    """Asks as a dispatched reconcile does, of a registry that the test plays."""
    tasks, started = Tasks(), []

    async def nothing(key):
        return None

    def start(registry, image=IMAGE, **settings):
        monkeypatch.setattr(RegistryClient, "digest", lambda *_: registry())
        kube = SimpleNamespace(get=nothing)
        service = SimpleNamespace(tasks=tasks, kube=kube, enqueue=lambda *_, **__: None)
        started.append(resolver := DigestResolver(service, RevisionSettings(**settings)))
        key = Key("shop", REVISION, "web")
        ctx = SimpleNamespace(key=key, can_requeue=True, dry_run=False, enqueue=service.enqueue)
        workload = parsed(revision(containers=[container(image=image)])).workload

        async def ask(after):
            await resolver.look_up(ctx, UID, workload)
            await asyncio.sleep(after)
            return await resolver.look_up(ctx, UID, workload)

        return ask

    yield start
    await tasks.close()
    for resolver in started:
        await resolver.close()


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("image", "settings", "pinned"),
    [
        (IMAGE, {}, f"registry.example/web@{DIGEST}"),
        ("registry-1.docker.io/a/b:1", {}, f"registry-1.docker.io/a/b@{DIGEST}"),
        ("docker.io/nginx", {}, f"docker.io/library/nginx@{DIGEST}"),
        ("nginx", {}, f"index.docker.io/library/nginx@{DIGEST}"),
        ("Registry.example/web", {}, f"Registry.example/web@{DIGEST}"),
        ("ko.local/web", {}, ""),
        (f"web:1@{DIGEST}", {"digest_resolution": "none"}, f"web:1@{DIGEST}"),
        (IMAGE, {"digest_resolution": "none"}, ""),
        (IMAGE, {"digest_resolution": "listed"}, ""),
        (IMAGE, {"digest_resolution": "listed", "allowed_registries": "other.example"}, ""),
        (
            IMAGE,
            {"digest_resolution": "listed", "allowed_registries": "*.example"},
            f"registry.example/web@{DIGEST}",
        ),
    ],
)
async def test_which_tags_are_pinned(look_up, image, settings, pinned):
    async def registry():
        return DIGEST

    assert (await look_up(registry, image, **settings)(1)).digests == {image: pinned}


@pytest.mark.looptime
async def test_a_host_that_is_not_ascii_is_never_encoded_so_never_listed(look_up):
    image = "bücher.example/web"
    ask = look_up(None, image, digest_resolution="listed", allowed_registries="*.example")
    assert (await ask(1)).digests == {image: ""}


@pytest.mark.looptime
async def test_a_silent_registry_fails_the_try(look_up):
    ask = look_up(asyncio.Event().wait)
    assert (await ask(9)).problem == ""
    assert (await ask(2)).problem == f"cannot resolve the image '{IMAGE}': no answer within 10s"


@pytest.mark.looptime
async def test_tries_back_off_however_often_the_key_runs(look_up):
    tries = []

    async def registry():
        tries.append(asyncio.get_running_loop().time())
        raise RegistryError("down")

    ask = look_up(registry)
    for _ in range(400):
        assert (await ask(0.25)).problem.endswith("down")
    assert len(tries) in (7, 8)  # at about 0, 1, 3, 7, 15, 31 and 63 seconds, with jitter
