"""A sandbox in which every connection of every Oarlock process passes through a proxy."""

import contextlib
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import grpc

from oarlock.v1 import gateway_pb2 as pb
from tests.support.faults.api_proxy import ApiProxy
from tests.support.faults.tcp_proxy import TcpProxy

_WRITE_PATIENCE_SECONDS = 2
_SECONDS_BETWEEN_CUTS = 0.5

_SETTINGS = {
    "gateway": {"lease-duration": "5s"},
    "transition-rule": {"surge": "true"},
    "revision": {
        "drain-period": "1s",
        "min-non-active-revisions": "0",
        "max-non-active-revisions": "1",
    },
}


def sandbox_options(services):
    running = ("gateway", *services)
    return {
        "services": services,
        "gateways": 2,
        "replicas": {"transition-rule": 2},
        "settings": {name: given for name, given in _SETTINGS.items() if name in running},
        "tracing": False,
    }


class Rig(ExitStack):
    """Each fault is a context manager that holds for the length of its block."""

    FAULTS = (
        "sigkill",
        "sigterm",
        "sigstop",
        "kill_after_write",
        "cut_api",
        "freeze_api",
        "stale_view",
        "missed_states",
        "cut_grpc",
        "freeze_grpc",
        "cut_streams",
    )

    def __init__(self, sandbox):
        super().__init__()
        self.sandbox = sandbox
        processes = [process for process in sandbox.processes.values() if process.component]
        self.gateways = [process.name for process in processes if process.component == "gateway"]
        self.services = [process.name for process in processes if process.component != "gateway"]
        names = self.gateways + self.services
        self._api = {name: self.enter_context(ApiProxy(sandbox)) for name in names}
        self._grpc = {name: self.enter_context(TcpProxy(sandbox.address(name))) for name in names}
        gateways = [self._grpc[name].address for name in self.gateways]
        controllers = [
            f"{sandbox.process(name).component}={self._grpc[name].address}"
            for name in self.services
        ]
        with sandbox.stopped(*names):
            for name in names:
                peers = {"controllers": controllers} if name in self.gateways else {}
                sandbox.process(name).settings.update(
                    peers or {"gateway": gateways}, kubeconfig=self._api[name].kubeconfig(name)
                )
        self.callback(sandbox.stop, *names)

    def cut_every_watch(self):
        """Each then asks for what followed the last version that it saw."""
        for proxy in self._api.values():
            proxy.cut("watch=true")

    def leader(self):
        """Its name and its Overview, or None twice."""
        for name in self.gateways:
            with contextlib.suppress(grpc.RpcError):
                overview = self.sandbox.gateway(name).Overview(pb.OverviewRequest(), timeout=2)
                if overview.leading:
                    return name, overview
        return None, None

    def busy(self):
        """The processes that have a reconcile in hand."""
        leader, overview = self.leader()
        replicas = (r for each in overview.controllers for r in each.replicas) if leader else ()
        addresses = {replica.address for replica in replicas if replica.running}
        busy = [name for name in self.services if self._grpc[name].address in addresses]
        return [leader, *busy] if busy else []

    def sigkill(self, name):
        return self._stopped(name, signal.SIGKILL)

    def sigterm(self, name):
        return self._stopped(name, signal.SIGTERM)

    @contextmanager
    def sigstop(self, name):
        self.sandbox.kill(name, signal.SIGSTOP)
        try:
            yield
        finally:
            self.sandbox.kill(name, signal.SIGCONT)

    @contextmanager
    def kill_after_write(self, name):
        with self._api[name].killing_after_writes(name, times=1) as fatal:
            yield fatal
            deadline = time.monotonic() + _WRITE_PATIENCE_SECONDS
            while not fatal and time.monotonic() < deadline:
                time.sleep(0.05)

    def cut_api(self, name):
        return _at_both_ends(self._api[name].cut)

    def freeze_api(self, name):
        return self._api[name].frozen()

    def stale_view(self, name):
        return self._api[name].stale()

    def missed_states(self, name):
        return self._api[name].missing_states()

    def cut_grpc(self, name):
        return _at_both_ends(self._grpc[name].cut)

    @contextmanager
    def cut_streams(self, name):
        """Cuts a service's connections each time that it is seen with a reconcile in hand."""
        over = threading.Event()

        def keep_cutting():
            while not over.wait(0.002):
                if name in self.busy():
                    self._grpc[name].cut()
                    over.wait(_SECONDS_BETWEEN_CUTS)

        with ThreadPoolExecutor(1) as pool:
            cutting = pool.submit(keep_cutting)
            try:
                yield
            finally:
                over.set()
            cutting.result()

    def freeze_grpc(self, name):
        return self._grpc[name].frozen()

    @contextmanager
    def _stopped(self, name, how):
        self.sandbox.stop(name, how=how)
        try:
            yield
        finally:
            self.sandbox.start(name, wait=False)


@contextmanager
def _at_both_ends(action):
    action()
    yield
    action()
