"""A loopback proxy between one process and the real API server, which injects faults."""

import asyncio
import contextlib
import json
import re
import secrets
from contextlib import contextmanager
from dataclasses import dataclass, field

import aiohttp
import yaml
from aiohttp import web

from oarlock.sandbox.errors import SandboxError
from tests.support.background import Background, open_gate

FORWARDED = ("Accept", "Authorization", "Content-Type", "User-Agent", "Traceparent")
NOT_STATE = re.compile(r"/(events|leases|tokenreviews|subjectaccessreviews)(/|$)")


def status(code, reason="", **more):
    return {"kind": "Status", "code": code, "reason": reason, "message": "injected", **more}


@dataclass
class Injection:
    pattern: str
    code: int
    body: dict
    headers: dict = field(default_factory=dict)
    times: float = float("inf")
    hits: int = 0


class ApiProxy(Background):
    """Patterns are regular expressions, searched in `METHOD /path?query`."""

    def __init__(self, sandbox):
        super().__init__()
        self.requests = []
        """Each as `METHOD /path?query`, with its headers."""
        self.after_write = None
        """Called with `METHOD /path` once a write has landed, before the writer can hear of it."""
        self._sandbox = sandbox
        self._flowing, self._watching = open_gate(), open_gate()
        self._stale = ""
        self._injections = []
        self._open = {}
        self._silenced = set()
        self.address = self.run(self._listen())

    def kubeconfig(self, name, user=None):
        """The process's own credentials, or this kubeconfig user, for this proxy."""
        original = self._sandbox.kubeconfig_via(name, self.address)
        config = yaml.safe_load(original.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://{self.address}"}
        config["users"][0]["user"] = user or config["users"][0]["user"]
        path = original.with_name(f"proxied-{secrets.token_hex(4)}.kubeconfig")
        path.write_text(yaml.safe_dump(config))
        return path

    def in_front_of(self, name, settings=None):
        """Restart a process behind this proxy for the length of the block."""
        return self._sandbox.changed(
            name, {"kubeconfig": self.kubeconfig(name), **(settings or {})}
        )

    @contextmanager
    def killing_after_writes(self, name, times=float("inf")):
        """SIGKILL the process after each write that lands, Events and Leases aside.

        The sandbox starts it again. Yields the list of the writes that it died after.
        """
        fatal = []

        def kill(write):
            if len(fatal) < times:
                with contextlib.suppress(SandboxError):  # dead already, of a concurrent write
                    self._sandbox.kill(name)
                    fatal.append(write)

        self.after_write = kill
        try:
            yield fatal
        finally:
            self.after_write = None

    def frozen(self):
        """Nothing passes until the block ends."""
        return self.shut(self._flowing)

    def stale(self, pattern=""):
        """Events of matching watches are held back until the block ends. All else passes."""
        self._stale = pattern
        return self.shut(self._watching)

    def cut(self, pattern=""):
        """Reset the open requests that match."""

        def cut():
            for transport, line in list(self._open.items()):
                if re.search(pattern, line):
                    transport.abort()

        self.call(cut)

    def silence(self, pattern="watch=true"):
        """The open watches that match never send or close again. Returns how many there were."""

        def silence():
            matching = {each for each, line in self._open.items() if re.search(pattern, line)}
            self._silenced |= matching
            return len(matching)

        return self.call(silence)

    @contextmanager
    def answering(self, pattern, code, body=None, headers=None, times=float("inf")):
        """Answer matching requests in the server's place. Yields the Injection, with its `hits`."""
        injection = Injection(pattern, code, body or status(code), headers or {}, times)
        self._injections.append(injection)
        try:
            yield injection
        finally:
            self._injections.remove(injection)

    @contextmanager
    def missing_states(self, pattern="", *, in_stream=True):
        """Watches answer 410 and lists fail, so what happens in the block is seen as one list."""
        watches = rf"{pattern}.*watch=true"
        gone = status(410, "Expired")
        answer = (200, {"type": "ERROR", "object": gone}) if in_stream else (410, gone)
        with (
            self.answering(watches, *answer) as injection,
            self.answering(rf"{pattern}.*limit=500", 503),
        ):
            self.cut(watches)
            yield injection

    def close(self):
        self.run(self._session.close())
        self.run(self._runner.cleanup())
        super().close()

    async def _listen(self):
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._sandbox.api.tls),
            timeout=aiohttp.ClientTimeout(),
        )
        app = web.Application(client_max_size=16 << 20)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, request):
        line, transport = f"{request.method} {request.raw_path}", request.transport
        self.requests.append((line, dict(request.headers)))
        self._open[transport] = line
        try:
            await self._flowing.wait()
            injected = self._injected(line)
            return await self._forward(request) if injected is None else injected
        except (aiohttp.ClientError, OSError):
            if transport:
                transport.abort()
            return web.Response()
        finally:
            self._open.pop(transport, None)

    def _injected(self, line):
        for injection in list(self._injections):
            if injection.hits < injection.times and re.search(injection.pattern, line):
                injection.hits += 1
                text = json.dumps(injection.body) + "\n"
                return web.json_response(
                    text=text, status=injection.code, headers=injection.headers
                )
        return None

    async def _forward(self, request):
        async with self._session.request(
            request.method,
            self._sandbox.api.server + request.raw_path,
            data=await request.read() or None,
            headers={name: request.headers[name] for name in FORWARDED if name in request.headers},
        ) as answer:
            headers = {
                n: v for n, v in answer.headers.items() if n in ("Content-Type", "Retry-After")
            }
            if request.query.get("watch") and answer.ok:
                return await self._relay_watch(request, answer, headers)
            body = await answer.read()
        wrote = request.method != "GET" and answer.ok and not NOT_STATE.search(request.path)
        if wrote and self.after_write and "dryRun" not in request.query:
            self.after_write(f"{request.method} {request.path}")
        await self._flowing.wait()
        return web.Response(status=answer.status, body=body, headers=headers)

    async def _relay_watch(self, request, answer, headers):
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        while True:
            chunk = await answer.content.readany()
            await self._flowing.wait()
            if re.search(self._stale, request.raw_path):
                await self._watching.wait()
            if request.transport in self._silenced:
                await asyncio.Event().wait()
            if not chunk:
                return response
            await response.write(chunk)
