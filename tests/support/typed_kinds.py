"""Typed kinds with a field of every sort that a CRD can hold."""

import enum
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from oarlock import Column, Duration, IntOrString, Kind, Model, Resource, Status


class Tier(enum.StrEnum):
    FREE = "free"
    PAID = "paid"


class Limits(Model):
    max_size: int = Field(10, gt=0, le=100)
    """In megabytes."""
    k8s_class: str | None = None


class Route(BaseModel):
    """A plain pydantic model, which drops the fields that it does not know."""

    path: str
    port: IntOrString = 80


class SiteSpec(Model):
    host: str = Field(pattern="^[a-z.]+$", max_length=50)
    """The name that it answers to."""
    note: str | None = None
    tier: Tier = Tier.FREE
    mode: Literal["fast"] | Literal["safe"] | None = None
    limits: Limits = Limits()
    fallback: Limits | None = None
    routes: list[Route] = Field(default_factory=list)
    by_zone: dict[str, Limits] = Field(default_factory=dict)
    tags: set[str] = Field(default_factory=set)
    surge: Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern="%$")] | None = None
    weight: int | float = 1
    gaps: list[int | None] = Field(default_factory=list)
    timeout: Duration = timedelta(minutes=5)
    since: datetime | None = None
    extra: dict[str, Any] | None = None
    anything: Any = None


class SiteStatus(Status):
    url: str | None = None
    limits: Limits | None = None


class Site(Resource):
    """A web site."""

    KIND = Kind("Site", "typed.example.com", "v1")
    SHORT_NAMES = ("st",)
    COLUMNS = (
        Column("Size", "spec.limits.maxSize"),
        Column("Since", "spec.since", wide=True),
        Column.condition("Ready"),
    )

    spec: SiteSpec
    status: SiteStatus = SiteStatus()


class Policy(Resource):
    KIND = Kind("Policy", "typed.example.com", "v1alpha1")
    NAMESPACED = False

    spec: Limits = Field(default_factory=Limits)


def site(status=None, **spec):
    metadata = {"namespace": "shop", "name": "web", "uid": "site-uid", "generation": 3}
    obj = {"apiVersion": "typed.example.com/v1", "kind": "Site", "metadata": metadata}
    return obj | {"spec": {"host": "example.com", **spec}} | ({"status": status} if status else {})
