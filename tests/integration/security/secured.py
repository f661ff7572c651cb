"""A sandbox whose processes listen on every address, with the chart's RBAC and real tokens."""

import functools
import tempfile
from datetime import timedelta
from pathlib import Path

import grpc

from oarlock import times
from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.sandbox.ports import HOST, port_of
from oarlock_issuer.certificates import issue, new_authority
from tests.support.deploy.chart import RBAC_KINDS, SYSTEM, of_kind, render
from tests.support.security.rpcs import SERVERS

DAY = timedelta(days=1)


class Secured:
    def __init__(self, sandbox, more_services=()):
        self.sandbox = sandbox
        self.authority = new_authority(times.now(), DAY)
        self.addresses = {
            name: sandbox.ports.reserve() for name in (*SERVERS.values(), *more_services)
        }
        self.tls_dir = sandbox.dir / "tls"
        self._trusted = self.authority.certificate_pem
        self.dial = functools.cache(self.new_channel)
        objects = render({"components": list(self.addresses)})
        sandbox.cluster.install_crds(of_kind(objects, "CustomResourceDefinition"))
        sandbox.cluster.apply_all(of_kind(objects, *RBAC_KINDS))
        self.mount(self.authority, [self.authority])
        self.renew_tokens()
        for name in self.addresses:
            self._run(name)

    def new_channel(self, name):
        credentials = grpc.ssl_channel_credentials(self._trusted)
        options = [("grpc.use_local_subchannel_pool", 1)]
        return grpc.secure_channel(self.addresses[name], credentials, options)

    def mount(self, signer, trusted):
        """Replace every file at once, as the kubelet does. Returns the new certificate."""
        pair = issue(signer, [HOST], times.now(), DAY)
        self._trusted = b"".join(authority.certificate_pem for authority in trusted)
        files = {"tls.crt": pair.certificate_pem, "tls.key": pair.key_pem, "ca.crt": self._trusted}
        version = Path(tempfile.mkdtemp(dir=self.sandbox.dir))
        for name, content in files.items():
            (version / name).write_bytes(content)
        link = self.sandbox.dir / "tls.next"
        link.symlink_to(version)
        link.replace(self.tls_dir)
        return pair.certificate

    def renew_tokens(self):
        """Each process's two tokens. Deleting the Secret `anchor` revokes them."""
        api, cluster = self.sandbox.api, self.sandbox.cluster
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"generateName": "tokens-"}}
        self.anchor = api.create(secret, SYSTEM)["metadata"]["name"]
        bound = {"apiVersion": "v1", "kind": "Secret", "name": self.anchor}
        for name in self.addresses:
            path = f"/api/v1/namespaces/{SYSTEM}/serviceaccounts/oarlock-{name}/token"
            for audiences, file in (([], name), (["oarlock"], f"{name}-grpc")):
                spec = {"audiences": audiences, "boundObjectRef": bound}
                draft = self.sandbox.dir / "token"
                draft.write_text(api.request("POST", path, {"spec": spec})["status"]["token"])
                draft.replace(cluster.token_file(file))

    def _run(self, name):
        sandbox, (gateway, *services) = self.sandbox, self.addresses.items()
        settings = {
            "address": f"0.0.0.0:{port_of(self.addresses[name])}",
            "probe-address": sandbox.ports.reserve(),
            "kubeconfig": sandbox.cluster.kubeconfig(name),
            "tls-dir": self.tls_dir,
            "token-file": sandbox.cluster.token_file(f"{name}-grpc"),
        }
        if name == "gateway":
            module = ["oarlock_gateway"]
            # A long Lease, so that a slow machine does not cost it the lead.
            settings |= {"controllers": [*map("=".join, services)], "lease-duration": "2m"}
        else:
            module = ["oarlock", name]
            settings["gateway"] = gateway[1]
        if name == "observer":
            settings["database"] = sandbox.dir / "history.db"
        sandbox.run(name, [*PYTHON_MODULE, *module], settings, {"OARLOCK_GATEWAY": None})
