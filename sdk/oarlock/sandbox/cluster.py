"""Putting Oarlock's CRDs, accounts and webhooks into the sandbox's cluster."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from oarlock.errors import NotServed
from oarlock.keys import Kind, Object
from oarlock.sandbox.api import ApiError
from oarlock.sandbox.control_plane import ControlPlane
from oarlock.sandbox.errors import SandboxError
from oarlock.sandbox.manifests import WEBHOOK_KINDS, Component, service_account
from oarlock.sandbox.waiting import wait_until_clear

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_TOKEN_SECONDS = 365 * 24 * 3600


class Cluster:
    def __init__(self, control_plane: ControlPlane, system_namespace: str) -> None:
        self.control_plane = control_plane
        self.api = control_plane.api
        self.system_namespace = system_namespace

    def create_namespace(self, name: str) -> None:
        """With its default ServiceAccount, so that pods can be created at once."""
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.api.apply(service_account("default", name))

    def apply_all(self, objects: Iterable[Object], namespace: str = "") -> None:
        for obj in objects:
            try:
                self.api.apply(obj, namespace)
            except (ApiError, NotServed) as error:
                what = f"{obj['kind']} {obj['metadata']['name']}"
                raise SandboxError(f"cannot apply the {what}: {error}") from None

    def apply_examples(self, objects: Iterable[Object], namespace: str) -> None:
        """Create those that are missing, so that edits outlive a restart.

        One whose kind is not served belongs to a controller that does not run.
        """
        for obj in objects:
            home = obj["metadata"].get("namespace") or namespace
            with contextlib.suppress(NotServed):
                if not self.api.find(Kind.of(obj), obj["metadata"]["name"], home):
                    self.apply_all([obj], namespace)

    def install_crds(self, crds: Sequence[Object]) -> None:
        """Returns once they are established, and their kinds are served."""

        def unserved() -> str:
            try:
                for crd in crds:
                    if problem := self._not_established(crd["metadata"]["name"]):
                        return problem
                    kind = Kind(crd["spec"]["names"]["kind"], crd["spec"]["group"])
                    self.api.list(kind, "default")
            except (ApiError, NotServed) as error:
                return str(error)
            return ""

        self.apply_all(crds)
        wait_until_clear(unserved)

    def _not_established(self, name: str) -> str:
        status = self.api.request("GET", f"{_CRDS}/{name}").get("status", {})
        conditions = {each["type"]: each for each in status.get("conditions") or ()}
        if conditions.get("Established", {}).get("status") == "True":
            return ""
        if (names := conditions.get("NamesAccepted", {})).get("status") == "False":
            # It would never be served, and its verdict would outlast a correction.
            self.api.request("DELETE", f"{_CRDS}/{name}")
            raise SandboxError(f"the names of the CRD {name} are refused: {names['message']}")
        return f"the CRD {name} is not established"

    def token(
        self,
        account: str,
        namespace: str,
        audiences: Sequence[str] = (),
        seconds: int = _TOKEN_SECONDS,
    ) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        spec = {"audiences": list(audiences), "expirationSeconds": seconds}
        return str(self.api.request("POST", path, {"spec": spec})["status"]["token"])

    def create_account(self, component: Component, switched_on: Sequence[str] = ()) -> None:
        self.apply_all(component.access(self.system_namespace, switched_on))
        self.token_file(component.name).write_text(
            self.token(component.account, self.system_namespace)
        )

    def token_file(self, component: str) -> Path:
        return self.control_plane.pki / f"{component}.token"

    def kubeconfig(self, component: str, address: str = "") -> Path:
        """The component's credentials, for the API server or for a proxy at another address."""
        path = self.control_plane.pki / f"{component}{address.replace(':', '-')}.kubeconfig"
        user = {"tokenFile": str(self.token_file(component))}
        return self.control_plane.write_kubeconfig(path, user, address)

    def register_webhooks(self, component: Component, address: str) -> None:
        self.apply_all(component.webhooks(address, self.control_plane.ca_bundle).values())

    def remove_webhooks(self, component: str = "") -> None:
        """Those of one component, or of all."""
        for kind in WEBHOOK_KINDS.values():
            for name in (found["metadata"]["name"] for found in self.api.list(kind)):
                if name == f"oarlock-{component}" or (
                    not component and name.startswith("oarlock-")
                ):
                    self.api.delete(kind, name, missing_ok=True)
