"""What the operator decides for all Revisions."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from oarlock import ServiceSettings
from oarlock.outbound import Hosts
from oarlock.quantities import parse_quantity
from oarlock.settings import Commas, Duration, KindName, Names
from oarlock.times import parse_duration
from oarlock_revision.model.options import (
    INT32_MAX,
    LogSidecar,
    Privilege,
    Retention,
    SpecOptions,
    whole_seconds,
)
from oarlock_revision.model.route.options import (
    GatewayName,
    RouteOptions,
    checked_domain,
    domain_or_empty,
    gateway_or_empty,
)


def _positive_quantity(text: str) -> str:
    if parse_quantity(text) <= 0:
        raise ValueError("it must be above 0")
    return text


def _duration_or_disabled(value: object) -> object:
    if isinstance(value, timedelta) or value == "disabled":
        return value
    return parse_duration(str(value))


def _count_or_disabled(value: object) -> object:
    if value != "disabled" and not str(value).strip().isdecimal():
        raise ValueError("it must be a count, or disabled")
    return value


_DurationLimit = Annotated[timedelta | Literal["disabled"], BeforeValidator(_duration_or_disabled)]
_CountLimit = Annotated[int | Literal["disabled"], BeforeValidator(_count_or_disabled)]


class RevisionSettings(ServiceSettings):
    digest_resolution: Literal["all", "listed", "none"] = "all"
    """Which tags are pinned to digests: `all`, those of registries `listed` in allowed-registries,
    or `none`. Other images run by tag."""
    allowed_registries: Hosts = ()
    """The only hosts to ask for digests and tokens: `host`, `host:port`, `*.domain` or `*`. Empty
    means any. A host with a private, loopback or link-local address must be named in full."""
    registries_skipping_tag_resolving: Names = ("kind.local", "ko.local", "dev.local")
    """Registries whose images always run by tag."""
    registry_ca_file: Path | None = None
    """PEM certificates to trust for registries, beside the system's."""
    digest_resolution_timeout: Duration = Field(default=timedelta(seconds=10), gt=timedelta())
    """How long one try at a Revision's digests may take."""
    build_kinds: Annotated[tuple[KindName, ...], Commas] = (
        "TaskRun.tekton.dev",
        "PipelineRun.tekton.dev",
        "Job.batch",
    )
    """The kinds that a Revision may wait for. Oarlock needs permission to read any that you add."""
    allowed_privileges: Annotated[tuple[Privilege, ...], Commas] = ()
    """The privileges that any Revision may ask for. Choose from: host-network, host-pid, host-ipc,
    host-path, privileged, capabilities, unconfined."""
    progress_deadline: Annotated[Duration, AfterValidator(whole_seconds)] = timedelta(minutes=10)
    """How long a Revision may wait for pods before it fails, unless it sets its own deadline."""
    max_timeout_seconds: int = Field(default=600, ge=1)
    """The highest timeoutSeconds that a Revision may set. That field is its pods' grace period."""
    default_max_scale: int = Field(default=10, ge=1, le=INT32_MAX)
    """An HPA's ceiling where the Revision gives no max-scale. Never below its min-scale."""
    retain_since_create_time: _DurationLimit = timedelta(hours=48)
    """How old a parked (scaled to zero) Revision must be before its Configuration deletes it, or
    `disabled`."""
    retain_since_last_active_time: _DurationLimit = timedelta(hours=15)
    """How long a Revision must also have been parked before it is deleted, or `disabled`. If this
    and retain-since-create-time are both disabled, no Revision is deleted for its age."""
    min_non_active_revisions: int = Field(default=20, ge=0)
    """How many parked Revisions each Configuration keeps, however old they are."""
    max_non_active_revisions: _CountLimit = 1000
    """The most parked Revisions that a Configuration keeps, however new, or `disabled`."""
    vertical_pod_autoscaling: bool = False
    """Give each active Revision a VerticalPodAutoscaler that only recommends."""
    log_collection: bool = False
    """Add a Fluentd sidecar that ships the files under the serving container's /var/log."""
    log_sidecar_image: str = ""
    """The Fluentd image. Required with log-collection."""
    log_sidecar_cpu_limit: Annotated[str, AfterValidator(_positive_quantity)] = "200m"
    """The sidecar's CPU limit, where the namespace's LimitRanges allow it."""
    log_sidecar_memory_limit: Annotated[str, AfterValidator(_positive_quantity)] = "256Mi"
    """The sidecar's memory limit, where the namespace's LimitRanges allow it."""
    log_output_config: str = ""
    """Fluentd's output section. Required with log-collection. It is copied into every Revision's
    namespace, so keep secrets out of it."""
    log_url_template: str = ""
    """Gives status.logUrl, with ${REVISION_UID} replaced."""
    route_gateway: Annotated[str, AfterValidator(gateway_or_empty)] = ""
    """The Gateway API Gateway that publishes Routes and splits their traffic, as `NAMESPACE/NAME`
    or `NAMESPACE/NAME/LISTENER`. Empty means that Routes have only their in-cluster addresses."""
    route_domain: Annotated[str, AfterValidator(domain_or_empty)] = ""
    """The DOMAIN of the public hosts, `NAME.NAMESPACE.DOMAIN`. Required with route-gateway."""
    route_scheme: Literal["http", "https"] = "http"
    """The scheme of the public URLs in a Route's status. The Gateway holds any certificate."""
    cluster_domain: Annotated[str, AfterValidator(checked_domain)] = "cluster.local"
    """The cluster's DNS domain, for the in-cluster URLs in a Route's status."""
    drain_period: Duration = Field(
        default=timedelta(seconds=30), ge=timedelta(), le=timedelta(days=30)
    )
    """How long a Revision keeps its pods after a Route's traffic has left it."""

    @model_validator(mode="after")
    def _log_collection_is_complete(self) -> Self:
        if self.log_collection and not (self.log_sidecar_image and self.log_output_config):
            raise ValueError("log-collection needs log-sidecar-image and log-output-config")
        return self

    @model_validator(mode="after")
    def _retention_is_possible(self) -> Self:
        retention = self.retention()
        if retention.most is not None and retention.most < retention.least:
            raise ValueError(
                f"max-non-active-revisions ({retention.most}) must be at least "
                f"min-non-active-revisions ({retention.least})"
            )
        return self

    def retention(self) -> Retention:
        created, active = self.retain_since_create_time, self.retain_since_last_active_time
        most = self.max_non_active_revisions
        return Retention(
            since_creation=None if created == "disabled" else created,
            since_active=None if active == "disabled" else active,
            least=self.min_non_active_revisions,
            most=None if most == "disabled" else most,
        )

    @model_validator(mode="after")
    def _gateway_has_a_domain(self) -> Self:
        if self.route_gateway and not self.route_domain:
            raise ValueError("route-gateway needs route-domain, such as example.com")
        return self

    def route_options(self) -> RouteOptions:
        return RouteOptions(
            gateway=GatewayName.parse(self.route_gateway) if self.route_gateway else None,
            domain=self.route_domain,
            scheme=self.route_scheme,
            cluster_domain=self.cluster_domain,
            drain_period=self.drain_period,
        )

    def spec_options(self) -> SpecOptions:
        log_sidecar = LogSidecar(
            image=self.log_sidecar_image,
            output_config=self.log_output_config,
            cpu_limit=self.log_sidecar_cpu_limit,
            memory_limit=self.log_sidecar_memory_limit,
        )
        return SpecOptions(
            allowed_privileges=self.allowed_privileges,
            build_kinds=self.build_kinds,
            default_max_scale=self.default_max_scale,
            max_timeout_seconds=self.max_timeout_seconds,
            progress_deadline=self.progress_deadline,
            log_sidecar=log_sidecar if self.log_collection else None,
        )
