"""Asks the API server what each manifest would become."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from oarlock.errors import InvalidInput
from oarlock.keys import SECRET, Key, Kind, Object
from oarlock.kube import ApiError, NotFound, Resource
from oarlock.objects import merge
from oarlock_cli.output.wording import object_title
from oarlock_cli.plan.checking import patches, provided, refusals
from oarlock_cli.plan.checking.refusals import Fault
from oarlock_cli.plan.checking.server import DryRunServer
from oarlock_cli.plan.reading.manifests import Manifest

_AT_ONCE = 16


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    UNCHANGED = "unchanged"
    DELETE = "delete"
    ABSENT = "absent"
    """It is to be deleted, and is not there."""
    SUPERSEDED = "superseded"
    """A later manifest is of the same object."""
    REFUSED = "refused"


@dataclass(frozen=True)
class Intent:
    """What is to be done with the manifests."""

    namespace: str
    """For those that name none."""
    only_there: bool = False
    """The user named it, so a manifest may name no other."""
    delete: bool = False
    manager: str = ""
    """For a server-side apply."""


@dataclass
class Checked:
    """One manifest and its fate. A Secret is whole here, so this is neither sent nor printed."""

    manifest: Manifest
    key: Key
    action: Action = Action.REFUSED
    before: Object | None = None
    after: Object | None = None
    faults: list[Fault] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    not_checked: str = ""
    """Why the API server could not check it. `after` is then as it is written."""
    unanswered: bool = False
    """That is because the API server, or a webhook, has failed."""


async def check_all(
    server: DryRunServer, manifests: Sequence[Manifest], intent: Intent
) -> list[Checked]:
    """In their order. Raises only what concerns them all, such as a lost connection."""
    crds = [each.object for each in manifests if Kind.of(each.object) == provided.CRD]
    room = asyncio.Semaphore(_AT_ONCE)

    async def check(manifest: Manifest) -> _Check:
        async with room:
            one = _Check(server, manifest, intent)
            await one.run(crds)
            return one

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(check(manifest)) for manifest in manifests]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    checks = [task.result() for task in tasks]
    changed = {
        each.result.key: (each.result.before, each.result.after)
        for each in checks
        if each.result.after and each.result.action is not Action.UNCHANGED
    }
    for each in checks:
        each.excuse_refusal(changed)
    return _last_of_each([each.result for each in checks])


def _last_of_each(results: list[Checked]) -> list[Checked]:
    """kubectl applies an object's manifests in turn, so the last that is accepted holds."""
    latest: dict[Key, Checked] = {}
    for result in results:
        if result.action is not Action.REFUSED:
            if earlier := latest.get(result.key):
                earlier.action, earlier.after = Action.SUPERSEDED, None
                result.warnings.append(f"it is also in {earlier.manifest.place}; this one counts")
            latest[result.key] = result
    return results


class _Check:
    def __init__(self, server: DryRunServer, manifest: Manifest, intent: Intent) -> None:
        self._server, self._intent = server, intent
        self._written = manifest.object
        self._refusal: ApiError | None = None
        metadata = manifest.object["metadata"]
        name = metadata.get("name") or metadata.get("generateName") or "?"
        key = Key(str(metadata.get("namespace") or ""), Kind.of(manifest.object), str(name))
        self.result = Checked(manifest, key, warnings=list(manifest.warnings))

    async def run(self, crds: Sequence[Object]) -> None:
        result, kind = self.result, self.result.key.kind
        try:
            served = await self._server.resource(kind)
            defined = (provided.resource_defined_by(crd, kind) for crd in crds)
            resource = served or next(filter(None, defined), None)
            if not resource:
                version = self._written["apiVersion"]
                result.faults = [Fault("kind", f"the cluster has no {kind.name} in {version}")]
                return
            self._place(resource)
            if faults := refusals.faults_in_metadata(self._written["metadata"]):
                result.faults = faults
            elif served:
                await (self._delete(served) if self._intent.delete else self._apply(served))
            elif self._intent.delete:
                result.action = Action.ABSENT
            else:
                self._take_as_written("its CRD is in this input")
        except ApiError as error:
            if error.code == 401:
                raise
            self._refusal = error
            result.faults = refusals.faults_in(error, secret=kind == SECRET)

    def excuse_refusal(self, changed: provided.Changes) -> None:
        """Takes it back if the rest of the input may lift it, or it is not about the object."""
        if not (error := self._refusal):
            return
        key = self.result.key
        if provider := next(iter(provided.providers(key, error, changed)), None):
            self._take_as_written(f"it depends on {object_title(provider)}, which is in this input")
        elif refusals.is_no_verdict(error):
            self._take_as_written(self.result.faults[0].message)
            self.result.unanswered = True

    def _place(self, resource: Resource) -> None:
        """Settles its namespace."""
        key, default = self.result.key, self._intent.namespace
        metadata = {k: v for k, v in self._written["metadata"].items() if k != "namespace"}
        if resource.namespaced:
            if self._intent.only_there and key.namespace not in ("", default):
                raise InvalidInput(
                    f"{self.result.manifest.place}: {object_title(key)} is not in the namespace "
                    f"{default}; leave out -n, or the manifest's namespace"
                )
            metadata["namespace"] = self._written["metadata"].get("namespace") or default
        self._written = {**self._written, "metadata": metadata}
        self.result.key = key._replace(namespace=str(metadata.get("namespace", "")))

    async def _apply(self, resource: Resource) -> None:
        result, manager = self.result, self._intent.manager
        live = result.before = await self._server.get(result.key)
        if manager:
            answer = await self._server.apply_server_side(resource, self._written, manager)
        else:
            answer = await self._server.apply(resource, self._written, live)
            if live and patches.last_applied(live) is None:
                result.warnings.append(
                    "`kubectl apply` did not make it, so would remove no field from it"
                )
        self._warn(answer.warnings)
        self._becomes(answer.object)

    async def _delete(self, resource: Resource) -> None:
        result = self.result
        result.before = await self._server.get(result.key)
        try:
            if result.before:
                self._warn((await self._server.delete(resource, result.key)).warnings)
        except NotFound:
            result.before = None
        result.action = Action.DELETE if result.before else Action.ABSENT

    def _warn(self, warnings: list[str]) -> None:
        if warnings and self.result.key.kind == SECRET:
            warnings = [refusals.WITHHELD]
        self.result.warnings += warnings

    def _take_as_written(self, why: str) -> None:
        result, live = self.result, self.result.before
        result.faults, result.not_checked = [], why
        if self._intent.delete:
            result.action = Action.DELETE
            return
        last, written = patches.last_applied(live), self._written
        self._becomes(
            merge(live, patches.three_way(last, written, live or {}, patches.MERGE_PATCH))
        )

    def _becomes(self, after: Object) -> None:
        result = self.result
        result.after = after
        if result.before is None:
            result.action = Action.CREATE
        else:
            # A Deployment's generation rises for the last-applied annotation alone, and a
            # controller may write the status between the two requests.
            ignored: Object = {"metadata": {"generation": None, "resourceVersion": None}}
            if not self._written.get("status"):
                ignored["status"] = None
            old, new = (merge(each, ignored) for each in (result.before, after))
            same = patches.without_bookkeeping(old) == patches.without_bookkeeping(new)
            result.action = Action.UNCHANGED if same else Action.UPDATE
