"""Starting, changing and stopping the processes of a sandbox."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self

from oarlock.errors import InvalidInput
from oarlock.keys import Object
from oarlock.sandbox import manifests, tools
from oarlock.sandbox.cluster import Cluster
from oarlock.sandbox.control_plane import PYTHON_MODULE, ControlPlane
from oarlock.sandbox.custom.controller import CustomController
from oarlock.sandbox.directory import Directory
from oarlock.sandbox.errors import SandboxError
from oarlock.sandbox.manifests import Component
from oarlock.sandbox.options import EXAMPLES_NAMESPACE, GATEWAY, SERVICES, USUAL_PORTS, Options
from oarlock.sandbox.ports import Ports
from oarlock.sandbox.processes import Process, Supervisor
from oarlock.sandbox.readiness import not_dispatching, not_ready
from oarlock.sandbox.waiting import wait_until_clear

RECEIVER = "otlp-receiver"

_TRACE_DESTINATIONS = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
)


class Stack:
    """A sandbox's processes, by name. As a context manager it goes up, then down."""

    def __init__(self, directory: Path, options: Options) -> None:
        self.options = options
        self.processes: dict[str, Process] = {}
        self.custom: dict[str, CustomController] = {}
        """The controllers other than the five, by name."""
        self.ports = Ports()
        self.system_namespace = str(
            options.settings.get("*", {}).get("system-namespace", "oarlock-system")
        )
        self._directory = Directory(directory)
        self.dir = self._directory.path
        self.kubeconfig = (options.kubeconfig or self.dir / "kubeconfig").absolute()
        self._cluster: Cluster | None = None
        self._components: dict[str, Component] = {}
        self._targets = {name: name for name in options.services} | dict(options.controllers)
        self._given_crds: dict[str, Object] = {}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.up()
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    @property
    def cluster(self) -> Cluster:
        if not self._cluster:
            raise SandboxError("this sandbox has no control plane of its own")
        return self._cluster

    def install_tools(self) -> None:
        """`up` does this too. Call it first to keep its progress bars apart from other output."""
        servers = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
        for program in ("kubectl", "grpcurl", *(() if self.options.kubeconfig else servers)):
            tools.ensure(program)

    def up(self) -> None:
        """Returns once everything is ready. A failure leaves nothing running."""
        try:
            self._up()
        except BaseException:
            self.down()
            raise

    def down(self) -> None:
        """The data stays, for the next `up` in the same directory."""
        self._cleanup.close()

    def process(self, name: str) -> Process:
        if name not in self.processes:
            known = ", ".join(self.processes)
            raise InvalidInput(f"this sandbox has no process {name!r}: it has {known}")
        return self.processes[name]

    def replicas(self, component: str) -> list[Process]:
        return [process for process in self.processes.values() if process.component == component]

    def start(self, *names: str, wait: bool = True) -> None:
        """Start those that are down. From then on, one that dies comes back on its address."""
        for name in names:
            self._supervisor.start(self.process(name))
        if wait:
            self.wait_ready(*names)
        for name in names:
            self.process(name).supervised = True

    def stop(self, *names: str, how: int = signal.SIGTERM) -> None:
        """End them, and keep them down."""
        self._supervisor.stop([self.process(name) for name in names], how)

    def reload(self, name: str) -> None:
        """Run a custom controller's code as it is now, with its CRDs, on every key.

        If the code does not load, or a CRD is refused, the old processes go on. If it loads and
        then fails to start, they stay down until the next reload.
        """
        custom, replicas = self.custom[name], self.replicas(name)
        command = custom.reload()
        if self._cluster:
            self._cluster.install_crds(list(self._crds_of(name).values()))
        self.stop(*_names(replicas))
        for replica in replicas:
            replica.command = command
            self._supervisor.start(replica)
        # Code that never turns ready must not keep the save that mends it waiting.
        self.wait_ready(*_names(replicas), unless=custom.sources.changed)
        for replica in replicas:
            replica.supervised = True

    def wait_ready(self, *names: str, unless: Callable[[], object] = lambda: False) -> None:
        """Until each is ready, and the leading gateway, if any runs, can use it."""
        processes = [self.process(name) for name in names]
        waiting = list(processes)

        def problem() -> str:
            for process in processes:
                if not (process.pid or process.supervised):
                    raise self._supervisor.exit_error(process)
            while waiting:
                if cause := not_ready(waiting[0]) if waiting[0].pid else "it is down":
                    return f"{waiting[0].name} is not ready: {cause}"
                waiting.pop(0)
            components = {process.component for process in processes} - {""}
            gateways = [gateway for gateway in self.replicas(GATEWAY) if gateway.pid]
            if not (components and gateways):
                return ""
            services = [
                process
                for process in self.processes.values()
                if process.pid and components & {GATEWAY, process.component}
            ]
            return not_dispatching(gateways, services)

        wait_until_clear(lambda: "" if unless() else problem())

    def log_path(self, name: str) -> Path:
        return self._supervisor.log_path(self.process(name))

    def _up(self) -> None:
        options = self.options
        self._check_names()
        self._given_crds = manifests.crds_under(options.crds) if options.crds else {}
        self._open()
        core: list[Process] = []
        clients: list[Process] = []
        if not options.kubeconfig:
            plane = ControlPlane(self.dir, self.ports, self._directory.addresses())
            self._cleanup.callback(plane.api.close)
            self._cluster = Cluster(plane, self.system_namespace)
            core, clients = plane.storage_and_api(), plane.clients()
        if options.tracing and not any(map(os.getenv, _TRACE_DESTINATIONS)):
            core.append(self._receiver())
        for process in (*core, *clients):
            self._register(process)
        counts = {GATEWAY: options.gateways}
        counts |= {name: options.replicas.get(name, 1) for name in self._targets}
        oarlock = [self._declare(name) for name, count in counts.items() for _ in range(count)]
        self._connect(oarlock)
        self._check_settings()
        self._write_env()

        self.start(*_names(core))
        if self._cluster:
            self._cluster.remove_webhooks()
            self._cluster.create_namespace(self.system_namespace)
            self._install(list(self._components), self._given_crds)
        # The garbage collector looks for new kinds only every 30 s, so it starts after the CRDs.
        self.start(*_names(oarlock), *_names(clients))
        if self._cluster:
            self._cluster.create_namespace("default")
            if options.examples:
                self._cluster.create_namespace(EXAMPLES_NAMESPACE)
                self._cluster.apply_examples(manifests.examples(), EXAMPLES_NAMESPACE)

    def _open(self) -> None:
        self._directory.claim()
        self._cleanup.callback(self._directory.release)
        self._cleanup.callback(self.ports.release)
        self._supervisor = Supervisor(self._directory.logs, self._write_state)
        self._cleanup.callback(self._supervisor.close)
        self._cleanup.callback(self._stop_all)

    def _stop_all(self) -> None:
        """Oarlock drains and releases its Lease. The rest lose nothing by being killed."""
        everything = list(self.processes.values())
        for process in everything:
            process.supervised = False
        try:
            if all(process.pid for process in everything if process.name == "kube-apiserver"):
                self._supervisor.stop(process for process in everything if process.component)
        finally:
            self._supervisor.stop(everything, signal.SIGKILL)

    def _check_names(self) -> None:
        installed = entry_points(group="oarlock.controllers").names
        for name in self.options.services:
            if name not in installed:
                known = ", ".join(sorted(installed))
                raise InvalidInput(f"unknown controller {name!r}: the installed ones are {known}")

    def _check_settings(self) -> None:
        for name in (*self.options.settings, *self.options.env):
            if name not in ("*", "services"):
                self.process(name)

    def _receiver(self) -> Process:
        settings = {"address": self.ports.reserve(), "probe-address": self.ports.reserve()}
        return Process(RECEIVER, [*PYTHON_MODULE, "oarlock.sandbox.receiver"], settings)

    def _register(self, process: Process) -> Process:
        if process.name in self.processes:
            raise InvalidInput(f"this sandbox already has a process {process.name!r}")
        groups = {"": [], GATEWAY: ["*"]}.get(process.component, ["*", "services"])
        for key in (*groups, process.component, process.name):
            process.settings.update(self.options.settings.get(key, {}))
            process.env.update(self.options.env.get(key, {}))
        self.processes[process.name] = process
        return process

    def _declare(self, name: str) -> Process:
        """The next replica of the gateway or of a controller, not yet started."""
        component = self._components.setdefault(
            name, Component(name, self.options.manifests.get(name))
        )
        number = len(self.replicas(name)) + 1
        usual = USUAL_PORTS.get(name) if self.options.usual_ports else None
        settings: dict[str, Any] = {
            "address": self.ports.reserve(usual),
            "probe-address": self.ports.reserve(),
            **self._cluster_settings(name),
            **component.settings(self.dir),
        }
        env: dict[str, str | None] = {"OARLOCK_GATEWAY": None, **self._tracing_env()}
        if name == GATEWAY:
            command = [*PYTHON_MODULE, "oarlock_gateway"]
        else:
            command = [*PYTHON_MODULE, "oarlock", self._targets[name]]
            if ":" in self._targets[name]:  # it is importable from wherever we could import it
                env["PYTHONPATH"] = os.pathsep.join([*sys.path, str(Path.cwd())])
        process_name = name if number == 1 else f"{name}-{number}"
        process = Process(process_name, command, settings, env, component=name)
        self._register(process)
        if number == 1 and name != GATEWAY and self._targets[name] not in SERVICES:
            self.custom[name] = CustomController(
                name, self._targets[name], process.env, dispatched=bool(self.options.gateways)
            )
        return process

    def _cluster_settings(self, name: str) -> dict[str, Any]:
        if self._cluster:
            settings: dict[str, Any] = {"kubeconfig": self._cluster.kubeconfig(name)}
            if name != GATEWAY:
                settings["admission-address"] = self.ports.reserve()
                settings["admission-tls-dir"] = self._cluster.control_plane.pki
            return settings
        settings = {"kubeconfig": self.kubeconfig, "context": self.options.context}
        if name == GATEWAY:
            return settings | {"leader-election": False}
        return settings | ({} if self.options.write else {"observe-only": True})

    def _tracing_env(self) -> dict[str, str]:
        if RECEIVER not in self.processes:
            return {}
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{self.processes[RECEIVER].address}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_BSP_SCHEDULE_DELAY": os.getenv("OTEL_BSP_SCHEDULE_DELAY", "250"),
        }

    def _connect(self, processes: Iterable[Process]) -> None:
        """Tell gateways where the services are, and the reverse, unless a setting already has."""
        gateways = [gateway.address for gateway in self.replicas(GATEWAY)]
        services = [
            f"{name}={replica.address}" for name in self._targets for replica in self.replicas(name)
        ]
        for process in processes:
            if process.component == GATEWAY:
                process.settings.setdefault("controllers", services or None)
            else:
                process.settings.setdefault("gateway", gateways or None)

    def _install(self, names: Sequence[str], given_crds: Mapping[str, Any]) -> None:
        components = [self._components[name] for name in names]
        crds = {name: crd for each in names for name, crd in self._crds_of(each).items()}
        if self.options.optional_crds:
            self.cluster.apply_all(obj for each in components for obj in each.admission())
        self.cluster.install_crds(list({**crds, **given_crds}.values()))
        services = [each for each in components if each.name != GATEWAY]
        self.cluster.apply_all(role for each in services for role in each.unbound_roles())
        for component in components:
            settings = self.process(component.name).settings
            switched_on = [name for name, value in settings.items() if str(value).lower() == "true"]
            self.cluster.create_account(component, switched_on)
            if address := settings.get("admission-address"):
                self.cluster.register_webhooks(component, address)

    def _crds_of(self, name: str) -> dict[str, Object]:
        """A crd.yaml takes precedence over the code, and the option `crds` over both."""
        declared = self.custom[name].declaration.crds if name in self.custom else {}
        component = self._components[name]
        optional = component.optional_crds() if self.options.optional_crds else {}
        crds = declared | component.crds() | optional
        return {each: self._given_crds.get(each, crd) for each, crd in crds.items()}

    def _write_env(self) -> None:
        variables = {"KUBECONFIG": str(self.kubeconfig), "OARLOCK_SANDBOX": str(self.dir)}
        if GATEWAY in self.processes:
            variables["OARLOCK_GATEWAY"] = self.processes[GATEWAY].address
        self._directory.write_env(variables)

    def _write_state(self) -> None:
        receiver = self.processes.get(RECEIVER)
        with contextlib.suppress(FileNotFoundError):  # the directory was deleted under us
            self._directory.write_state(
                list(self.processes.values()),
                pid=os.getpid(),
                kubeconfig=str(self.kubeconfig),
                spans_url=receiver and f"http://{receiver.settings['probe-address']}/spans",
            )


def _names(processes: Iterable[Process]) -> list[str]:
    return [process.name for process in processes]
