"""What the operator decides for all Revisions."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from oarlock import ServiceSettings
from oarlock.outbound import Hosts
from oarlock.quantities import parse_quantity
from oarlock.settings import Commas, Duration, KindName, Names
from oarlock_revision.model.options import (
    INT32_MAX,
    LogSidecar,
    Privilege,
    SpecOptions,
    whole_seconds,
)


def _positive_quantity(text: str) -> str:
    if parse_quantity(text) <= 0:
        raise ValueError("it must be above 0")
    return text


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
    """What every Revision may ask for, of: host-network, host-pid, host-ipc, host-path,
    privileged, capabilities, unconfined."""
    progress_deadline: Annotated[Duration, AfterValidator(whole_seconds)] = timedelta(minutes=10)
    """How long a Revision may wait for pods before it fails, unless it sets its own deadline."""
    max_timeout_seconds: int = Field(default=600, ge=1)
    """The most that a Revision may give as timeoutSeconds, its pods' grace period."""
    default_max_scale: int = Field(default=10, ge=1, le=INT32_MAX)
    """An HPA's ceiling where the Revision gives no max-scale. Never below its min-scale."""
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

    @model_validator(mode="after")
    def _log_collection_is_complete(self) -> Self:
        if self.log_collection and not (self.log_sidecar_image and self.log_output_config):
            raise ValueError("log-collection needs log-sidecar-image and log-output-config")
        return self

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
