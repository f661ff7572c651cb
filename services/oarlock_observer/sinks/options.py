"""The settings that every sink obeys."""

from collections.abc import Mapping
from dataclasses import dataclass

from oarlock.outbound import Proxy
from oarlock_observer.routing.routes import Routes
from oarlock_observer.settings import ObserverSettings


@dataclass(frozen=True)
class SinkOptions:
    compatible: bool = False
    """Send what kubernetes-event-exporter sends."""
    cluster_name: str = ""
    """Unlike a record's `cluster`, it is empty if nobody has named the cluster."""
    omit_annotations: tuple[str, ...] = ()
    proxy: Proxy | None = None
    proxy_is_implied: bool = False
    """It comes from HTTP_PROXY and HTTPS_PROXY, which some of the exporter's sinks ignore."""


DEFAULT_OPTIONS = SinkOptions()


def sink_options(
    settings: ObserverSettings, routes: Routes, environ: Mapping[str, str]
) -> SinkOptions:
    """Raises InvalidInput for a proxy that is no URL."""
    proxy, url = None, settings.egress_proxy
    if url:
        proxy = Proxy.at(url.get_secret_value(), settings.egress_no_proxy, source="egress-proxy")
    elif routes.compatible:
        proxy = Proxy.from_variables(environ, settings.egress_no_proxy)
    return SinkOptions(
        compatible=routes.compatible,
        cluster_name=settings.cluster_name or routes.cluster_name,
        omit_annotations=settings.omit_annotations,
        proxy=proxy,
        proxy_is_implied=not url,
    )
