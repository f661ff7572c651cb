"""What a sandbox is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

GATEWAY = "gateway"
SERVICES = ("revision", "cpu-boost", "hpa-marker", "transition-rule", "observer")
USUAL_PORTS = {name: 7400 + index for index, name in enumerate((GATEWAY, *SERVICES))}
EXAMPLES_NAMESPACE = "demo"


@dataclass(frozen=True, kw_only=True)
class Options:
    services: Sequence[str] = SERVICES
    """Controllers to run, by the name of their entry point."""
    controllers: Mapping[str, str] = field(default_factory=dict)
    """Further controllers: a name, and its `module:Class`."""
    manifests: Mapping[str, Path] = field(default_factory=dict)
    """By controller: a directory like those under deploy/chart/components."""
    replicas: Mapping[str, int] = field(default_factory=dict)
    """By controller. The processes are NAME, NAME-2 and so on."""
    gateways: int = 1
    """The processes are gateway, gateway-2 and so on."""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Flags, by process. A component's name covers its replicas, `services` every controller,
    and `*` those and the gateways."""
    env: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    """Environment variables, keyed like `settings`."""
    crds: Path | None = None
    """The CRDs under this directory are installed, in place of any of the same name."""
    optional_crds: bool = True
    """Install each component's `optional-crds` and `admission.yaml`."""
    examples: bool = False
    tracing: bool = True
    """Run an OTLP receiver, unless the environment names another destination for spans."""
    usual_ports: bool = False
    """Prefer 7400 to 7405."""
    kubeconfig: Path | None = None
    """Use this cluster: start no control plane, and install nothing."""
    context: str | None = None
    write: bool = False
    """With `kubeconfig`: do more than observe."""
