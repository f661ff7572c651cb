"""What a Revision's status remembers, so that a restart loses nothing."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, is_true
from oarlock.times import format_time, parse_time
from oarlock_revision.model.conditions import ACTIVE, BUILD, NO_TRAFFIC
from oarlock_revision.model.names import IN_RESERVE, OARLOCK, OPTIONAL_CHILDREN, SPEC_HASH, Child

_WAS_READY = OARLOCK + "was-ready"
_WAITING_SINCE = OARLOCK + "waiting-since"
_OPTIONAL_CHILDREN = OARLOCK + "optional-children"
_OVERRULED = OARLOCK + "overruled"


@dataclass(frozen=True)
class PersistedStatus:
    spec_hash: str = ""
    build_succeeded: bool = False
    digests: Mapping[str, str] = field(default_factory=dict)
    """By container name, once resolved. Empty for an image that runs by tag."""
    init_digests: Mapping[str, str] = field(default_factory=dict)
    was_ready: bool = False
    optional_children: frozenset[Child] = frozenset()
    """Those that may exist. They are found again after the operator switches their feature off."""
    waiting_since: datetime | None = None
    """When the present wait for pods began."""
    overruled: frozenset[str] = frozenset()
    """A fingerprint for each field of a child that admission gave another value than ours."""
    in_reserve: bool = False
    """Reserve set the count to 0. The first release did not say so on the Deployment."""

    @classmethod
    def of(cls, revision: Object) -> "PersistedStatus":
        status = revision.get("status") or {}
        annotations = status.get("annotations") or {}
        optional = annotations.get(_OPTIONAL_CHILDREN, "").split(",")
        active_reason = dig(condition(revision, ACTIVE), "reason")
        waiting_since = None
        with contextlib.suppress(InvalidInput):
            waiting_since = parse_time(annotations.get(_WAITING_SINCE, ""))
        return cls(
            spec_hash=annotations.get(SPEC_HASH, ""),
            build_succeeded=is_true(revision, BUILD),
            digests=_digests(status.get("containerStatuses")),
            init_digests=_digests(status.get("initContainerStatuses")),
            was_ready=annotations.get(_WAS_READY) == "true",
            optional_children=frozenset(c for c in OPTIONAL_CHILDREN if c.suffix in optional),
            waiting_since=waiting_since,
            overruled=frozenset(annotations.get(_OVERRULED, "").split()),
            in_reserve=IN_RESERVE in annotations or active_reason == NO_TRAFFIC,
        )

    @property
    def all_digests(self) -> dict[str, str]:
        return {**self.digests, **self.init_digests}

    def irreproducible(self, images: Mapping[str, str]) -> object:
        """What a later reconcile could not work out again from the Revision and the settings.

        The result is only for comparing. `images` are the spec's, by container name.
        """
        looked_up = {
            name: digest
            for name, digest in self.all_digests.items()
            if digest not in ("", images.get(name))
        }
        return self.build_succeeded, looked_up, self.optional_children

    def annotations(self) -> dict[str, str]:
        """Our entries of `status.annotations`. An empty one should be absent."""
        return {
            SPEC_HASH: self.spec_hash,
            _WAS_READY: "true" if self.was_ready else "",
            _WAITING_SINCE: format_time(self.waiting_since) if self.waiting_since else "",
            _OPTIONAL_CHILDREN: ",".join(sorted(child.suffix for child in self.optional_children)),
            _OVERRULED: " ".join(sorted(self.overruled)),
            IN_RESERVE: "true" if self.in_reserve else "",
        }


def container_statuses(digests: Mapping[str, str]) -> list[Object]:
    return [
        {"name": name, "imageDigest": digest} if digest else {"name": name}
        for name, digest in digests.items()
    ]


def _digests(statuses: list[Object] | None) -> dict[str, str]:
    return {entry.get("name", ""): entry.get("imageDigest", "") for entry in statuses or ()}
