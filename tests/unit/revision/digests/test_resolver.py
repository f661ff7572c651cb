"""Which tags are looked up, and when a look-up is tried again."""

import asyncio
from types import SimpleNamespace

import pytest

from oarlock import Key
from oarlock.host.tasks import Tasks
from oarlock_revision.digests.registry import RegistryClient, RegistryError
from oarlock_revision.digests.resolver import DigestResolver
from oarlock_revision.model.names import REVISION
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.builders import DIGEST, IMAGE, UID, container, parsed, revision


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
        ctx = SimpleNamespace(
            key=key, in_plan=False, can_requeue=True, dry_run=False, enqueue=service.enqueue
        )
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
