"""Starting the scripted API server, and telling it what to do."""

import contextlib
import ssl
from collections.abc import AsyncIterator
from pathlib import Path

import aiohttp
import msgspec

from oarlock.sandbox.pki import create_pki
from tests.bench.programs.scripted_server import Report
from tests.bench.run import Run, require, until

SERVER = "scripted-server"


class Script:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def start(self, rate: int) -> None:
        """Begin to change this many pods a second."""
        await self._call("start", rate=rate)

    async def expire(self, seconds: int) -> None:
        """Withhold changes for a while, send 410, and wait until the pods are watched anew."""
        await self._call("expire", seconds=seconds)

    async def stop(self) -> Report:
        report = msgspec.json.decode(await self._call("stop"), type=Report)
        require(not report.unscripted, f"the server has no script for {set(report.unscripted)}")
        return report

    async def _call(self, action: str, **params: int) -> bytes:
        async with self._session.post(f"/script/{action}", params=params) as response:
            return await response.read()


@contextlib.asynccontextmanager
async def scripted_cluster(run: Run, pods: int) -> AsyncIterator[Script]:
    """A sandbox with the span receiver and the server. Add the gateway and a controller to it."""
    pki, kubeconfig = run.plan.directory / "pki", run.plan.directory / "scripted.kubeconfig"
    with run.open_sandbox(kubeconfig=kubeconfig, write=True, gateways=0, services=[]) as sandbox:
        address = sandbox.ports.reserve()
        create_pki(pki)
        _write_kubeconfig(kubeconfig, address, pki / "ca.crt")
        run.start_program(SERVER, "scripted_server", address, pki, pods)
        await until(lambda: sandbox.logs(SERVER, msg="listening"))
        tls = ssl.create_default_context(cafile=pki / "ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        async with aiohttp.ClientSession(
            f"https://{address}", connector=aiohttp.TCPConnector(ssl=tls), raise_for_status=True
        ) as session:
            yield Script(session)


def _write_kubeconfig(path: Path, address: str, authority: Path) -> None:
    cluster = {"server": f"https://{address}", "certificate-authority": str(authority)}
    config = {
        "clusters": [{"name": "scripted", "cluster": cluster}],
        "contexts": [{"name": "scripted", "context": {"cluster": "scripted"}}],
        "current-context": "scripted",
    }
    path.write_bytes(msgspec.json.encode(config))
