"""Doing things to a running sandbox's processes."""

import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oarlock.sandbox.errors import SandboxError
from oarlock.sandbox.manifests import Component
from oarlock.sandbox.options import GATEWAY
from oarlock.sandbox.processes import Process
from oarlock.sandbox.stack import Stack

Settings = Mapping[str, Any] | None
Env = Mapping[str, str | None] | None


class ControlledStack(Stack):
    """In `settings` and `env`, a value of None takes the entry away."""

    def kill(self, name: str, how: int = signal.SIGKILL) -> None:
        """Send a signal. If that ends the process, it comes back by itself: see `wait_ready`."""
        child = self.process(name).child
        if not child or child.returncode is not None:
            raise SandboxError(f"{name} is not running")
        child.send_signal(how)
        if how == signal.SIGKILL:
            child.wait()

    def restart(
        self, name: str, settings: Settings = None, env: Env = None, *, wait: bool = True
    ) -> None:
        """Stop it, and start it on the same address. The changes last."""
        self.stop(name)
        self.process(name).settings.update(settings or {})
        self.process(name).env.update(env or {})
        self.start(name, wait=wait)

    @contextmanager
    def changed(
        self, name: str, settings: Settings = None, env: Env = None, *, wait: bool = True
    ) -> Iterator[None]:
        """Run it with these changes inside the block, and as it was afterwards."""
        process = self.process(name)
        before = dict(process.settings), dict(process.env)
        try:
            self.restart(name, settings, env, wait=wait)
            yield
        finally:
            process.settings, process.env = before
            self.restart(name)

    @contextmanager
    def stopped(self, *names: str, how: int = signal.SIGTERM) -> Iterator[None]:
        self.stop(*names, how=how)
        try:
            yield
        finally:
            self.start(*names)

    @contextmanager
    def frozen(self, name: str) -> Iterator[None]:
        self.kill(name, signal.SIGSTOP)
        try:
            yield
        finally:
            self.kill(name, signal.SIGCONT)
            self.wait_ready(name)

    def add(
        self,
        component: str,
        target: str | None = None,
        *,
        settings: Settings = None,
        env: Env = None,
        manifests: Path | None = None,
        connect: bool = True,
    ) -> str:
        """Start one more gateway, replica or controller (`module:Class`), and return its name.

        Peers are told addresses by flag, so they are restarted, unless `connect` is false. For a
        replica that joins with no restart, ask for it at the start and stop it until it is needed.
        """
        new = component not in self._components
        if new:
            self._components[component] = Component(component, manifests)
            if component != GATEWAY:
                self._targets[component] = target or component
        process = self._declare(component)
        process.settings.update(settings or {})
        process.env.update(env or {})
        self._connect([process])
        if new and self._cluster:
            self._install([component], {})
        if connect:
            self.start(process.name, *self._reconnect_peers(component))
        else:
            self.start(process.name)
        return process.name

    def run(
        self, name: str, command: Sequence[str], settings: Settings = None, env: Env = None
    ) -> None:
        """Supervise any command. With the setting `probe-address`, wait for its /readyz."""
        self._register(Process(name, list(command), dict(settings or {}), dict(env or {})))
        self.start(name)

    def remove(self, name: str) -> None:
        """Stop a process, and forget it. A controller's last replica takes its webhooks along."""
        self.stop(name)
        component = self.processes.pop(name).component
        if component and not self.replicas(component):
            del self._components[component]
            self._targets.pop(component, None)
            if self._cluster:
                self._cluster.remove_webhooks(component)
        self._write_state()

    def install_optional_crds(self, component: str) -> None:
        """Add them to a sandbox that started with `optional_crds=False`."""
        manifests = self._components[component]
        self.cluster.apply_all(manifests.admission())
        self.cluster.install_crds(list(manifests.optional_crds().values()))

    def kubeconfig_via(self, name: str, address: str) -> Path:
        """A process's credentials, for a TCP proxy on loopback in front of the API server."""
        return self.cluster.kubeconfig(self.process(name).component, address)

    def _reconnect_peers(self, component: str) -> list[str]:
        """Stop the running processes that dial this component, and return their names."""
        setting = "gateway" if component == GATEWAY else "controllers"
        peers = [
            peer for peer in self.processes.values() if peer.component and setting in peer.settings
        ]
        running = [peer.name for peer in peers if peer.pid]
        self.stop(*running)
        for peer in peers:
            del peer.settings[setting]
        self._connect(peers)
        return running
