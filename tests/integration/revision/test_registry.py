"""The registry client, against a real registry."""

import pytest
from aiohttp import web

from oarlock.errors import OarlockError
from oarlock.outbound import AddressClass, Policy
from oarlock_revision.digests.images import Image
from oarlock_revision.digests.keyring import parse_keyring
from oarlock_revision.digests.registry import RegistryClient, tls_context
from tests.support.revision.registry import PASSWORD, basic, pull_secret


@pytest.fixture(scope="module")
def digests(running_registry):
    return {kind: running_registry.push(f"{kind}/web:1") for kind in ("open", "basic", "bearer")}


@pytest.fixture
def ask(registry, digests):
    async def ask(name, *passwords, allowed=None, trusting=True):
        hosts = [registry.host, registry.other_host] if allowed is None else allowed
        tls = tls_context(registry.ca_file if trusting else None)
        client = RegistryClient(Policy(frozenset(AddressClass), hosts), tls)
        image = Image.parse(f"{registry.host}/{name}")
        keyring = parse_keyring({word: pull_secret("s", registry.host, word) for word in passwords})
        try:
            return await client.digest(image, keyring.logins_for(image))
        except OarlockError as error:
            return f"error: {error}"
        finally:
            await client.close()

    return ask


def redirect(to):
    return web.Response(status=307, headers={"Location": to})


@pytest.mark.parametrize("kind", ["open", "basic", "bearer"])
@pytest.mark.parametrize("sends_digest", [True, False], ids=["header", "body"])
async def test_the_digest_is_the_one_that_crane_pushed(registry, digests, ask, kind, sends_digest):
    registry.sends_digest = sends_digest
    assert await ask(f"{kind}/web:1", "outdated", PASSWORD) == digests[kind]
    methods = {method for method, _, path, _ in registry.requests if path.startswith("/v2/")}
    assert ("GET" not in methods) == sends_digest


async def test_an_index_is_not_narrowed_to_one_platform(registry, digests, ask):
    index = registry.push_index("open/web:all", "open/web:1")
    assert await ask("open/web:all") == index != digests["open"]


async def test_a_token_is_asked_for_pulling_that_repository_alone(registry, ask):
    await ask("bearer/web:1", PASSWORD)
    path = "/token?scope=repository:bearer/web:pull&service=the+registry"
    assert registry.requests[1] == ("GET", registry.host, path, basic())


@pytest.mark.parametrize("kind", ["basic", "bearer"])
@pytest.mark.parametrize("passwords", [(), ("wrong",)])
async def test_a_refusal_quotes_nothing_of_the_reply(ask, kind, passwords):
    answer = await ask(f"{kind}/web:1", *passwords)
    assert answer == "error: 127.0.0.1 answered 401: access is denied"


async def test_an_unknown_tag_and_an_unknown_authority_are_named(ask):
    assert "404: not found" in await ask("open/web:2")
    assert "registry-ca-file" in await ask("open/web:1", trusting=False)


@pytest.mark.parametrize("allowed", [[], ["*"]])
async def test_loopback_is_not_dialled_unless_it_is_named(registry, ask, allowed):
    assert "has a loopback address" in await ask("open/web:1", allowed=allowed)
    assert registry.requests == []


async def test_the_allow_list_covers_token_hosts_and_redirects(registry, ask):
    registry.realm = f"https://{registry.other_host}/token"
    assert "allow-list" in await ask("bearer/web:1", PASSWORD, allowed=[registry.host])
    registry.override = lambda request: redirect(f"https://{registry.other_host}{request.path}")
    assert "allow-list" in await ask("open/web:1", allowed=[registry.host])
    assert {host for _, host, _, _ in registry.requests} == {registry.host}


async def test_a_login_does_not_follow_a_redirect_to_another_origin(registry, digests, ask):
    def elsewhere(request):
        if request.host == registry.host and "Authorization" in request.headers:
            return redirect(f"https://{registry.other_host}/v2/open/web/manifests/1")
        return None

    registry.override = elsewhere
    assert await ask("basic/web:1", PASSWORD) == digests["open"]
    assert [given for _, host, _, given in registry.requests if host != registry.host] == [""]


async def test_plain_http_endless_redirects_and_web_pages_are_refused(registry, ask):
    registry.realm = f"http://{registry.host}/token"
    assert "other than an HTTPS URL" in await ask("bearer/web:1", PASSWORD)
    registry.realm = f"https://{'ö' * 1000}/token"
    assert "other than an HTTPS URL" in await ask("bearer/web:1", PASSWORD)
    registry.override = lambda request: redirect(request.path)
    assert "redirected more than 5 times" in await ask("open/web:1")
    registry.override = lambda request: web.Response(text="<html>")
    assert "did not answer with an image manifest" in await ask("open/web:1")
    registry.override = lambda request: web.Response(body=bytes(5 << 20))
    assert "over the limit" in await ask("open/web:1")


@pytest.mark.parametrize("kind", ["basic", "bearer"])
@pytest.mark.parametrize("status", [400, 404, 429, 500])
async def test_the_next_login_is_tried_after_any_error(registry, digests, ask, kind, status):
    def failing(request):
        outdated = request.headers.get("Authorization") == basic("outdated")
        return web.Response(status=status) if outdated else None

    registry.override = failing
    assert await ask(f"{kind}/web:1", "outdated", PASSWORD) == digests[kind]


async def test_a_login_is_tried_where_a_stranger_is_told_not_found(registry, digests, ask):
    registry.override = lambda r: None if "Authorization" in r.headers else web.Response(status=404)
    assert await ask("basic/web:1", PASSWORD) == digests["basic"]
    assert "404: not found" in await ask("basic/web:1")


async def test_the_error_of_a_login_that_works_is_the_one_reported(ask):
    assert "404: not found" in await ask("basic/web:2", "outdated", PASSWORD)


@pytest.mark.parametrize("login_first", [False, True], ids=["redirect first", "login first"])
async def test_the_scope_of_a_challenge_is_asked_for(registry, digests, ask, login_first):
    scope = "repository:open/web:pull"

    def moved(request):
        given = request.headers.get("Authorization")
        if request.path == "/token" and request.query["scope"] == scope:
            return web.json_response({"token": "scoped"})
        if request.path.startswith("/v2/bearer/") and (given or not login_first):
            return redirect("/v2/open/web/manifests/1")
        if request.path.startswith("/v2/open/") and given != "Bearer scoped":
            challenge = f'Bearer realm="{registry.realm}",scope="{scope}"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        return None

    registry.override = moved
    assert await ask("bearer/web:1", PASSWORD) == digests["open"]


async def test_a_signed_redirect_is_followed_as_written(registry, digests, ask):
    signed, asked = "/v2/open/web/manifests/1?scope=%2Fa%3Ab&sig=ab%2Fcd%7e", []

    def signing(request):
        asked.append(request.raw_path)
        return None if request.query else redirect(f"https://{registry.other_host}{signed}")

    registry.override = signing
    assert await ask("open/web:1") == digests["open"]
    assert asked[1] == signed
