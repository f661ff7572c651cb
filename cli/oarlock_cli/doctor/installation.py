"""What is known of the cluster and of Oarlock in it, gathered once for all checks."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from oarlock.errors import OarlockError
from oarlock.keys import Kind, Object
from oarlock.kube import Kube
from oarlock.sandbox.options import SERVICES
from oarlock.v1 import gateway_pb2 as pb
from oarlock.v1.controller_pb2 import StatusRequest, StatusResponse
from oarlock_cli.client.health import is_down
from oarlock_cli.client.session import Session
from oarlock_cli.options import ClientOptions


@dataclass
class Installation:
    kube: Kube
    options: ClientOptions
    kubernetes_version: Object
    overview: pb.OverviewResponse | None = None
    """None if the gateway was not reached, as before an install."""
    gateway_error: OarlockError | None = None
    observing: dict[str, str] = field(default_factory=dict)
    """By controller, why it only observes. Such an install has no webhooks, and may not write."""
    settings: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """Of each controller that answered."""

    @property
    def system_namespace(self) -> str:
        return self.options.system_namespace

    @property
    def controllers(self) -> dict[str, pb.ControllerStatus]:
        return {each.name: each for each in self.overview.controllers} if self.overview else {}

    @property
    def services(self) -> list[str]:
        """Oarlock's own controllers that are installed or, with no gateway to ask, could be."""
        return [name for name in SERVICES if not self.overview or name in self.controllers]

    @property
    def extras(self) -> list[str]:
        """The other controllers that the gateway knows. Their manifests are not at hand."""
        return [name for name in self.controllers if name not in SERVICES]

    def main_kind(self, name: str) -> Kind | None:
        """None until a replica has described itself to the gateway."""
        text = self.controllers[name].main_kind
        return Kind.parse(text) if text else None

    def is_down(self, name: str) -> bool:
        return name in self.controllers and is_down(self.controllers[name])


async def read_installation(session: Session) -> Installation:
    """Only the API server has to answer."""
    kube = await session.kube()
    install = Installation(kube, session.options, await kube.version())
    try:
        install.overview = await session.overview()
    except OarlockError as error:
        install.gateway_error = error
    for name in install.controllers:
        with contextlib.suppress(OarlockError):  # one that is down is a finding of its own
            status = await session.ask_service(name, StatusRequest(), StatusResponse)
            install.settings[name] = status.settings
            if status.observing_reason:
                install.observing[name] = status.observing_reason
    return install
