"""The observer's settings."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from oarlock.errors import InvalidInput
from oarlock.quantities import parse_quantity
from oarlock.settings import Commas, Duration, EnvAlias, KindName, Names, ServiceSettings


def _size(text: str) -> str:
    if parse_quantity(text) < 1 << 20:
        raise InvalidInput(f"{text} is under 1Mi: write a size with its unit, such as 500Mi or 2Gi")
    return text


def _change_kind(kind: str) -> str:
    if kind in ("Pod", "Event", "Event.events.k8s.io"):
        raise InvalidInput(f"{kind} cannot be a change kind: pods and Events are always recorded")
    if kind == "Secret":
        raise InvalidInput("Secret cannot be a change kind: Oarlock never records Secrets")
    return kind


Size = Annotated[str, AfterValidator(_size)]
ChangeKind = Annotated[KindName, AfterValidator(_change_kind)]


class ObserverSettings(ServiceSettings):
    database: Path = Path("history.db")
    """The SQLite file, on a volume that outlives the process. One observer may use it at a time."""
    routes_file: Path | None = None
    """Routes and receivers, in kubernetes-event-exporter's format. Unset means no delivery."""
    exporter_compatible: bool = False
    """Send receivers what kubernetes-event-exporter sends: each Event once, in its JSON."""
    omit_annotations: Names = ()
    """Annotations to leave out of kubernetes-event-exporter's JSON and of templates: keys, or
    prefixes that end in `*`."""
    egress_proxy: SecretStr | None = None
    """The HTTP proxy of every HTTP sink, as `http://[user:password@]host:port`."""
    egress_no_proxy: Names = ()
    """Hosts, domains and networks that sinks reach directly, beside loopback and Services."""
    cluster_name: str = ""
    """Every record's `cluster`. Empty means the name in the routes file, or else the UID of
    kube-system."""
    environment: Annotated[str, EnvAlias("KUBEENV")] = ""
    """Every record's `env`, such as production."""
    record_annotations: Names = ()
    """The annotations to copy into records: keys, or prefixes that end in `*`."""
    subject_kinds: Annotated[tuple[KindName, ...], Commas] = (
        "CronJob.batch",
        "DaemonSet.apps",
        "Deployment.apps",
        "HorizontalPodAutoscaler.autoscaling",
        "Job.batch",
        "Node",
        "PersistentVolumeClaim",
        "ReplicaSet.apps",
        "Service",
        "StatefulSet.apps",
    )
    """The kinds, beside Pod, that the gateway watches when an Event's subject is looked up."""
    change_kinds: Annotated[tuple[ChangeKind, ...], Commas] = (
        "CronJob.batch",
        "DaemonSet.apps",
        "Deployment.apps",
        "HorizontalPodAutoscaler.autoscaling",
        "Job.batch",
        "Node",
        "ReplicaSet.apps",
        "StatefulSet.apps",
    )
    """The kinds whose changes are recorded. The observer and the gateway must be allowed to list
    them, and the gateway to watch them."""
    deliver_backfill: bool = False
    """Also deliver what a new database learns from its first list. It is stored either way."""
    retention_age: Duration = Field(default=timedelta(days=14), gt=timedelta())
    """Prune the records that were observed longer ago than this."""
    retention_size: Size = "1Gi"
    """Prune the oldest records while the database is over this, or over 70% of its volume."""
    min_free_space: Size = "32Mi"
    """Store no records while the volume has less free space than this, so that delivery and pruning
    have room to work."""
