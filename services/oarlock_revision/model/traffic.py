"""The targets of a Service's or a Route's `spec.traffic`, checked and with their defaults."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_revision.model.errors import InvalidSpec, quoted
from oarlock_revision.model.validation import check_dns_label, check_reference


@dataclass(frozen=True)
class Target:
    """It names a Revision, or a Configuration whose latest ready Revision it follows."""

    percent: int
    tag: str = ""
    revision: str = ""
    configuration: str = ""

    @property
    def follows_latest(self) -> bool:
        return bool(self.configuration)

    def spec_entry(self) -> Object:
        """As a Route's `spec.traffic` holds it, with every default spelled out."""
        texts = {"configurationName": self.configuration, "revisionName": self.revision}
        return self._entry(texts)

    def status_entry(self, url: str = "") -> Object:
        """As `status.traffic` holds it, once `resolved`. Only a tagged target shows its URL."""
        return self._entry({"revisionName": self.revision, "url": url if self.tag else ""})

    def resolved(self, latest_ready: str) -> "Target":
        """With the Revision that it leads to, given its Configuration's latest ready one."""
        return replace(self, revision=latest_ready) if self.follows_latest else self

    def _entry(self, texts: dict[str, str]) -> Object:
        given = {name: text for name, text in (texts | {"tag": self.tag}).items() if text}
        return {**given, "latestRevision": self.follows_latest, "percent": self.percent}


def service_targets(service: Object) -> list[Target]:
    """Raises InvalidSpec. A Service with no `traffic` sends everything to its latest Revision."""
    name = service["metadata"]["name"]
    targets = []
    for field, entry in _entries(dig(service, "spec", "traffic") or [{"percent": 100}]):
        if entry.get("configurationName"):
            problem = "is not allowed in a Service: leave it out to follow the latest Revision"
            raise InvalidSpec(f"{field}.configurationName", problem)
        default = {} if entry.get("revisionName") else {"configurationName": name}
        targets.append(_target(field, entry | default))
    return _checked(targets)


def route_targets(route: Object) -> list[Target]:
    """Raises InvalidSpec."""
    entries = _entries(dig(route, "spec", "traffic") or [])
    return _checked([_target(field, entry) for field, entry in entries])


def merged(targets: Iterable[Target]) -> list[Target]:
    """Adds up the `resolved` targets that are equal in Revision, tag and `latestRevision`."""
    sums: dict[tuple[str, str, bool], Target] = {}
    for target in targets:
        key = (target.revision, target.tag, target.follows_latest)
        earlier = sums.get(key)
        sums[key] = replace(target, percent=earlier.percent + target.percent) if earlier else target
    return list(sums.values())


def _entries(traffic: list[Object]) -> list[tuple[str, Object]]:
    return [(f"spec.traffic[{index}]", entry) for index, entry in enumerate(traffic)]


def _target(field: str, entry: Object) -> Target:
    target = Target(
        percent=entry.get("percent") or 0,
        tag=entry.get("tag") or "",
        revision=entry.get("revisionName") or "",
        configuration=entry.get("configurationName") or "",
    )
    if bool(target.revision) == bool(target.configuration):
        raise InvalidSpec(field, "needs exactly one of revisionName and configurationName")
    check_reference(f"{field}.revisionName", target.revision)
    check_reference(f"{field}.configurationName", target.configuration)
    if entry.get("latestRevision") not in (None, target.follows_latest):
        wanted = "false or absent with" if target.revision else "true or absent without"
        raise InvalidSpec(f"{field}.latestRevision", f"must be {wanted} a revisionName")
    if not 0 <= target.percent <= 100:
        raise InvalidSpec(f"{field}.percent", f"must be from 0 to 100, not {target.percent}")
    if target.tag:
        check_dns_label(f"{field}.tag", target.tag)
    if entry.get("url"):
        raise InvalidSpec(f"{field}.url", "belongs to the status, and must not be set")
    return target


def _checked(targets: list[Target]) -> list[Target]:
    if not targets:
        raise InvalidSpec("spec.traffic", "at least one target is required")
    first_with: dict[str, int] = {}
    for index, target in enumerate(targets):
        if target.tag and (first := first_with.setdefault(target.tag, index)) != index:
            problem = f"{quoted(target.tag)} is also the tag of spec.traffic[{first}]"
            raise InvalidSpec(f"spec.traffic[{index}].tag", problem)
    if (total := sum(target.percent for target in targets)) != 100:
        raise InvalidSpec("spec.traffic", f"the percents must add up to 100, not {total}")
    return targets
