"""A service whose replicas die of SIGKILL after each of their writes, and start again at once.

    with killable(sandbox, "revision") as killer:  # costs two restarts, so share it in a file
        ...  # nobody dies here
        with killer.after_each_write() as deaths:
            ...
        assert any(death.write.endswith("/status") for death in deaths)

The write has landed, and its writer never hears so. Events, Leases, reviews and dry runs do not
count. With several replicas, webhook calls go to any that is up, as through a Service.
"""

import contextlib
import functools
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from oarlock.sandbox.manifests import Component
from tests.support.faults.api_proxy import ApiProxy
from tests.support.faults.tcp_proxy import TcpProxy

_ROOT = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Death:
    replica: str
    pid: int
    write: str
    """As `METHOD /path`."""


class Killer:
    def __init__(self, sandbox, replicas):
        self.proxies = {}
        """Each replica's ApiProxy, for further faults."""
        self._sandbox = sandbox
        self._replicas = replicas

    @contextlib.contextmanager
    def after_each_write(self, when=lambda write: True):
        """Yields the growing list of deaths. `when` is given `METHOD /path`, and may spare it.

        Every replica is ready again after the block.
        """
        deaths = []

        def kill(replica, write):
            pid = int(self.pid_file(replica).read_text())
            # It may have died already, of a concurrent write.
            if all(death.pid != pid for death in deaths) and when(write):
                os.kill(pid, signal.SIGKILL)
                deaths.append(Death(replica, pid, write))

        for replica, proxy in self.proxies.items():
            proxy.after_write = functools.partial(kill, replica)
        try:
            yield deaths
        finally:
            for proxy in self.proxies.values():
                # On the proxy's own thread, so that no kill is under way afterwards.
                proxy.call(functools.partial(setattr, proxy, "after_write", None))
        self._sandbox.wait_ready(*self._replicas)

    def pid_file(self, replica):
        return self._sandbox.dir / f"{replica}.pid"


@contextlib.contextmanager
def killable(sandbox, service):
    """Restart the service's replicas so that the Killer, which this yields, can reach them."""
    processes = sandbox.replicas(service)
    names = [process.name for process in processes]
    killer = Killer(sandbox, names)
    with contextlib.ExitStack() as stack:
        webhooks = [process.settings["admission-address"] for process in processes]
        balancer = stack.enter_context(TcpProxy(*webhooks))
        killer.proxies = {name: stack.enter_context(ApiProxy(sandbox)) for name in names}
        sandbox.stop(*names)
        stack.callback(sandbox.start, *names)
        for process in processes:
            stack.enter_context(_respawning(process, killer))
        stack.callback(sandbox.stop, *names)
        if len(processes) > 1:
            component = Component(service, sandbox.options.manifests.get(service))
            sandbox.cluster.register_webhooks(component, balancer.address)
            stack.callback(sandbox.cluster.register_webhooks, component, webhooks[0])
        sandbox.start(*names)
        yield killer


@contextlib.contextmanager
def dying(sandbox, service):
    """Its replicas die after each write in the block, which must see at least one."""
    with killable(sandbox, service) as killer, killer.after_each_write() as deaths:
        yield
    assert deaths


@contextlib.contextmanager
def _respawning(process, killer):
    before = process.command, process.settings, process.env
    launcher = [sys.executable, "-m", "tests.support.faults.respawning"]
    kubeconfig = killer.proxies[process.name].kubeconfig(process.name)
    process.command = [*launcher, str(killer.pid_file(process.name)), process.command[-1]]
    process.settings = process.settings | {"kubeconfig": kubeconfig}
    process.env = {"PYTHONPATH": str(_ROOT)} | process.env
    try:
        yield
    finally:
        process.command, process.settings, process.env = before
