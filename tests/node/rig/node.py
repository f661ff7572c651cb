"""Inside the private namespaces: a control plane, containerd, a kubelet, kube-proxy and DNS."""

import json
import os
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from oarlock import times
from oarlock.sandbox import tools
from oarlock.sandbox.control_plane import KUBE_CONTROLLERS, ControlPlane
from oarlock.sandbox.pki import create_pki
from oarlock.sandbox.ports import Ports
from oarlock.sandbox.processes import Process, Supervisor
from oarlock.sandbox.waiting import wait_until_clear
from oarlock_issuer import certificates
from tests.node.rig import cgroups, images

NAME = "node"
CNI_PLUGINS = "/usr/lib/cni"
DIRECTORY_VARIABLE = "OARLOCK_NODE_DIR"
PROGRAMS = tools.PACKAGES | {
    "kubelet": f"kubernetes-node=={tools.KUBERNETES_VERSION}",
    "kube-proxy": f"kubernetes-node=={tools.KUBERNETES_VERSION}",
    "coredns": "coredns==1.8.4",
}

_ADDRESS, _PODS, _SERVICES, _API_SERVICE = "10.88.0.1", "10.88.0.0/16", "10.96.0.0/16", "10.96.0.1"
_SOCKET = "/run/containerd/containerd.sock"
# These are host-wide, and the kubelet sets them unless they already read like this.
_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_CONTAINERD = """
version = 2
root = "{directory}/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "/run/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{plugins}"
conf_dir = "{directory}/cni"
"""
_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "pods",
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": _PODS, "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "cgroupDriver": "cgroupfs",
    "clusterDNS": [_ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "volumePluginDir": "/run/volume-plugins",
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    # How soon a changed Secret reaches its pods. The default is a minute.
    "syncFrequency": "10s",
}
_COREFILE = """.:53 {{
    bind {address}
    kubernetes cluster.local {{
        kubeconfig {kubeconfig}
    }}
}}
"""


def main(directory: Path, command: list[str]) -> int:
    _isolate()
    _wire()
    (directory / "logs").mkdir()
    _create_pki(directory / "pki")
    plane = ControlPlane(directory, Ports(), {})
    supervisor = Supervisor(directory / "logs", lambda: None)

    def start(*processes: Process) -> None:
        for process in processes:
            supervisor.start(process)
        for process in processes:
            wait_until_clear(lambda process=process: problem(process))

    def problem(process: Process) -> str:
        if not process.pid:
            raise supervisor.exit_error(process)
        return process.probe() if process.probe else ""

    start(*_servers(plane), _containerd(directory))
    images.load()
    start(*_agents(plane))
    programs = {str(tools.ensure(program).parent) for program in ("kubectl", "helm", "grpcurl")}
    variables = {
        DIRECTORY_VARIABLE: str(directory),
        "KUBECONFIG": str(directory / "kubeconfig"),
        "KUBECACHEDIR": str(directory / "kubectl-cache"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *programs, os.environ["PATH"]]),
    }
    return subprocess.run(command, env=os.environ | variables).returncode


def _isolate() -> None:
    cgroups.remount()
    for directory in ("/run", "/var/lib", "/var/log"):
        _run(f"mount -t tmpfs tmpfs {directory}")
    # The host's mounts are private copies by now, so this shares nothing with it.
    _run("mount --make-rshared /")
    for name, value in _SYSCTLS.items():
        stand_in = Path("/run", name.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        _run(f"mount --bind {stand_in} /proc/sys/{name}")
    socket.sethostname(NAME)


def _wire() -> None:
    _run("ip link set lo up")
    # Left to itself, a bridge takes the lowest address of its ports, and pods' ARP entries go bad.
    _run("ip link add pods address 02:00:00:00:00:01 type bridge")
    _run(f"ip address add {_ADDRESS}/16 dev pods")
    _run("ip link set pods up")
    _run(f"ip route add {_SERVICES} dev pods")
    for name in ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables"):
        Path("/proc/sys/net", name).write_text("1")


def _create_pki(directory: Path) -> None:
    """The sandbox's, with a certificate that pods accept too."""
    create_pki(directory)
    now, lifetime = times.now(), timedelta(days=1)
    authority = certificates.new_authority(now, lifetime)
    pair = certificates.issue(authority, ["127.0.0.1", _ADDRESS, _API_SERVICE], now, lifetime)
    (directory / "ca.crt").write_bytes(authority.certificate_pem)
    (directory / "tls.crt").write_bytes(pair.certificate_pem)
    (directory / "tls.key").write_bytes(pair.key_pem)


def _servers(plane: ControlPlane) -> list[Process]:
    etcd, api_server = plane.storage_and_api()
    api_server.settings |= {
        "bind-address": "0.0.0.0",
        "advertise-address": _ADDRESS,
        "endpoint-reconciler-type": "lease",
        "service-cluster-ip-range": _SERVICES,
        "kubelet-preferred-address-types": "InternalIP",
    }
    return [etcd, api_server]


def _containerd(directory: Path) -> Process:
    _write(directory / "cni" / "pods.conflist", json.dumps(_NETWORK))
    text = _CONTAINERD.format(directory=directory, pause=images.BUSYBOX, plugins=CNI_PLUGINS)
    process = Process("containerd", ["containerd"], {"config": _write("/run/cri.toml", text)})
    process.probe = lambda: "" if Path(_SOCKET).exists() else "containerd does not listen"
    return process


def _agents(plane: ControlPlane) -> list[Process]:
    manager, scheduler, _ = plane.clients()
    volumes = ("persistentvolume-binder", "pv-protection", "root-ca-cert-publisher")
    manager.settings["controllers"] = (*KUBE_CONTROLLERS, *volumes)
    kubeconfig = plane.directory / "kubeconfig"
    kubelet = _program(
        "kubelet",
        kubeconfig=kubeconfig,
        config=_write("/run/kubelet.json", json.dumps(_KUBELET)),
        node_ip=_ADDRESS,
    )
    kubelet.probe = lambda: "" if plane.api.find("Node", NAME) else "the node has not registered"
    proxy = _program(
        "kube-proxy",
        kubeconfig=kubeconfig,
        proxy_mode="nftables",
        cluster_cidr=_PODS,
        conntrack_max_per_core=0,
        conntrack_tcp_timeout_established=0,
        conntrack_tcp_timeout_close_wait=0,
        oom_score_adj=0,
    )
    corefile = _COREFILE.format(address=_ADDRESS, kubeconfig=kubeconfig)
    dns = _program("coredns", conf=_write("/run/Corefile", corefile))
    return [manager, scheduler, kubelet, proxy, dns]


def _program(name: str, **flags: object) -> Process:
    settings = {flag.replace("_", "-"): value for flag, value in flags.items()}
    return Process(name, [str(tools.ensure(name, PROGRAMS[name]))], settings)


def _write(path: Path | str, text: str) -> Path:
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def _run(command: str) -> None:
    subprocess.run(command.split(), check=True)


if __name__ == "__main__":
    if os.getppid() != 1:
        sys.exit("error: this changes mounts and the network: start it with `python -m tests.node`")
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
