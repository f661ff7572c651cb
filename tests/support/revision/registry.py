"""A real registry on loopback: `crane registry serve`, behind a front that adds TLS and logins."""

import asyncio
import base64
import io
import json
import re
import secrets
import ssl
import subprocess
import tarfile

import aiohttp
from aiohttp import web

from oarlock.sandbox import tools
from oarlock.sandbox.pki import create_pki
from oarlock.testing import eventually
from tests.support.background import Background, open_gate

CRANE = "crane==0.21.6"
USER, PASSWORD = "puller", "hunter2-of-the-registry"


def basic(password=PASSWORD):
    return "Basic " + base64.b64encode(f"{USER}:{password}".encode()).decode()


def pull_secret(name, host, password=PASSWORD):
    config = {"auths": {host: {"username": USER, "password": password}}}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/dockerconfigjson",
        "metadata": {"name": name},
        "data": {".dockerconfigjson": base64.b64encode(json.dumps(config).encode()).decode()},
    }


class Registry(Background):
    """Repositories under `basic/` and `bearer/` demand that kind of login. Others are public.

    `host` and `other_host` are two ports of the one front.
    """

    def __init__(self, directory):
        super().__init__()
        directory.mkdir(exist_ok=True)
        self._directory = directory
        self._crane = tools.ensure("crane", CRANE)
        self._flowing = open_gate()
        self.token = secrets.token_hex(16)
        create_pki(directory / "pki")
        self.ca_file = directory / "pki/ca.crt"
        log = directory / "crane.log"
        with log.open("w") as output:
            command = [self._crane, "registry", "serve", "--address", "127.0.0.1:0"]
            self._server = subprocess.Popen(command, stdout=output, stderr=output)
        port = eventually(lambda: re.search(r"serving on port (\d+)\n", log.read_text()))[1]
        self._backend = f"127.0.0.1:{port}"
        self.host, self.other_host = self.run(self._listen())
        self.reset()

    def reset(self):
        self.requests = []
        """Each as (method, host, path, Authorization)."""
        self.override = lambda request: None
        """Returns a response to give in the registry's place, or None."""
        self.sends_digest = True
        self.realm = f"https://{self.host}/token"

    def push(self, name):
        """Point `repository:tag` at a new image, and return its digest as crane computes it."""
        layer = self._directory / "layer.tar"
        with tarfile.open(layer, "w") as archive:
            archive.addfile(tarfile.TarInfo(secrets.token_hex(8)), io.BytesIO())
        return self._push("append", "--oci-empty-base", "-f", layer, name=name)

    def push_index(self, name, *members):
        flags = [f"--manifest={self._backend}/{member}" for member in members]
        return self._push("index", "append", *flags, name=name)

    def logins_sent(self, repository):
        """One for each request. Earlier tests' Revisions may still ask about theirs."""
        return [given for *_, path, given in self.requests if f"/v2/{repository}/" in path]

    def hanging(self):
        return self.shut(self._flowing)

    def close(self):
        self._server.terminate()
        self._server.wait()
        self.run(self._session.close())
        self.run(self._runner.cleanup())
        super().close()

    def _push(self, *arguments, name):
        command = [self._crane, *arguments, "-t", f"{self._backend}/{name}"]
        env = {"HOME": str(self._directory)}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
        return done.stdout.strip().rpartition("@")[2]

    async def _listen(self):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._directory / "pki/tls.crt", self._directory / "pki/tls.key")
        self._session = aiohttp.ClientSession()
        self._runner = web.ServerRunner(web.Server(self._serve), shutdown_timeout=0.1)
        await self._runner.setup()
        sites = [web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls) for _ in range(2)]
        await asyncio.gather(*(site.start() for site in sites))
        return [f"127.0.0.1:{port}" for _, port in self._runner.addresses]

    async def _serve(self, request):
        given = request.headers.get("Authorization", "")
        self.requests.append((request.method, request.host, request.path_qs, given))
        await self._flowing.wait()
        for answer in (self.override(request), self._demand_login(request, given)):
            if answer is not None:
                return answer
        url, accept = f"http://{self._backend}{request.path}", request.headers["Accept"]
        async with self._session.request(request.method, url, headers={"Accept": accept}) as reply:
            names = ["Content-Type", *["Docker-Content-Digest"] * self.sends_digest]
            headers = {name: reply.headers[name] for name in names if name in reply.headers}
            return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    def _demand_login(self, request, given):
        def refusal(challenge):
            # Some servers echo what they were sent.
            headers = {"WWW-Authenticate": challenge}
            return web.Response(status=401, reason=given or None, text=given, headers=headers)

        if request.path == "/token":
            granted = web.json_response({"token": self.token})
            return granted if given == basic() else refusal('Basic realm="tokens"')
        if request.path.startswith("/v2/basic/") and given != basic():
            return refusal('Basic realm="registry"')
        if request.path.startswith("/v2/bearer/") and given != f"Bearer {self.token}":
            return refusal(f'Bearer realm="{self.realm}",service="the registry"')
        return None
