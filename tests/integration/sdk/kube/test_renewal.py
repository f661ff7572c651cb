"""A running process renews its credentials, and never changes its cluster or its user."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys

import pytest
import yaml

from oarlock.kube import ApiError, Kube, Unreachable, transport
from oarlock.kube.credentials import load_credentials
from oarlock.testing import eventually

COUNTING = """
with open(os.path.expanduser('~/runs'), 'a+') as runs:
    runs.write('x')
    count = runs.tell()
status = {'token': f'run-{count}'}
"""
EXPIRED_AT_FIRST = "if count == 1: status['expirationTimestamp'] = '2001-01-01T00:00:00Z'\n"
WAITS_FOR_LOGIN = """
if not status.get('expirationTimestamp'):
    import time
    print('Enter the code WXYZ', file=sys.stderr, flush=True)
    while not os.path.exists(os.path.expanduser('~/logged-in')): time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def _renewal_is_always_due(monkeypatch):
    monkeypatch.setattr(transport, "_CREDENTIAL_SECONDS", -1)


@contextlib.asynccontextmanager
async def connected():
    kube = await Kube.connect()

    async def token(**options):
        seen = json.loads(await kube.transport.request("GET", "/who", **options))
        return seen["authorization"].removeprefix("Bearer ")

    try:
        yield token
    finally:
        await kube.close()


async def test_use_context_moves_nothing_where_clusters_share_a_url(home):
    config, prod = home.config(), home.config("prod", cluster={"server": home.servers.url("dev")})
    for section in ("clusters", "users", "contexts"):
        config[section] += prod[section]
    home.write(".kube/config", yaml.dump(config))
    async with connected() as token:
        config["current-context"] = "prod"
        config["contexts"][0]["context"]["user"] = "prod"
        config["users"][0]["user"]["token"] = "renewed"
        home.write(".kube/config", yaml.dump(config))
        assert await token() == "renewed"


async def test_a_file_that_now_describes_another_cluster_gives_no_token(home):
    home.kubeconfig()
    async with connected() as token:
        home.kubeconfig(cluster={"tls-server-name": "other"}, user={"token": "other"})
        assert await token() == "dev"


async def test_impersonation_outlasts_an_edit(home):
    home.kubeconfig(user={"token": "dev", "as": "viewer"})
    first = await load_credentials(None, None)
    home.kubeconfig(user={"token": "renewed"})
    renewed = await load_credentials(None, None, first)
    assert renewed.headers() == [
        ("Authorization", "Bearer renewed"),
        ("Impersonate-User", "viewer"),
    ]
    assert renewed.tls is first.tls, "or every connection would be made anew"


async def test_a_file_caught_half_written_changes_nothing(home):
    home.kubeconfig()
    async with connected() as token:
        for text in ("", "users: [{"):
            home.write(".kube/config", text)
            assert await token() == "dev"


async def test_a_pods_token_is_read_again(home):
    home.enter_pod()
    async with connected() as token:
        home.write("secrets/TOKEN", "rotated")
        home.kubeconfig()
        assert await token() == "rotated"


async def test_no_secret_goes_over_a_network_in_plain_text(home):
    home.kubeconfig(cluster={"server": "http://cluster.invalid"})
    assert (await load_credentials(None, None)).headers() == []


async def test_a_plugins_token_is_kept_until_it_expires_or_is_refused(home):
    home.kubeconfig(user=home.plugin(COUNTING + EXPIRED_AT_FIRST))
    async with connected() as token:
        assert await asyncio.gather(token(), token(), token()) == ["run-2"] * 3
        assert await token() == "run-2"
        home.servers.refused_tokens.add("run-2")
        assert await token() == "run-3"
        home.servers.refused_tokens.update({"run-3", "run-4"})
        with pytest.raises(ApiError, match="401"):
            await token()


async def test_a_plugin_that_fails_later_fails_the_request_with_its_words(home):
    failing = "if count == 2: sys.exit('the session has ended')"
    home.kubeconfig(user=home.plugin(COUNTING + EXPIRED_AT_FIRST + failing))
    async with connected() as token:
        with pytest.raises(Unreachable, match="exited with 1: the session has ended"):
            await token()
        assert await token() == "run-3"


async def test_a_login_outlives_the_deadline_of_the_request_that_began_it(home):
    home.kubeconfig(user=home.plugin(COUNTING + EXPIRED_AT_FIRST + WAITS_FOR_LOGIN))
    async with connected() as token:
        with pytest.raises(Unreachable, match="the exec plugin has not finished"):
            await token(seconds=0.05)
        home.write("logged-in", "")
        assert await token() == "run-2"


async def test_a_program_that_the_plugin_leaves_running_is_not_waited_for(home):
    daemon = "if not os.fork(): os.close(1); os.read(os.open(sys.argv[1], 0), 1); os._exit(0)\n"
    fifo = home.path / "fifo"
    subprocess.run(["mkfifo", fifo], check=True)
    home.kubeconfig(user=home.plugin(daemon + "status = {'token': 't'}", args=[str(fifo)]))
    async with connected() as token:
        assert await token() == "t"
    fifo.write_text("end")


def test_a_prompt_is_seen_while_the_plugin_waits_and_a_signal_still_ends_the_process(home):
    home.kubeconfig(user=home.plugin(COUNTING + WAITS_FOR_LOGIN))
    said = home.path / "stderr"
    with said.open("w") as stderr:
        gateway = subprocess.Popen([sys.executable, "-m", "oarlock_gateway"], stderr=stderr)
    try:
        eventually(lambda: "Enter the code WXYZ" in said.read_text())
        gateway.send_signal(signal.SIGTERM)
        assert gateway.wait(60) == 0
        assert said.read_text() == "Enter the code WXYZ\n"
    finally:
        gateway.kill()
