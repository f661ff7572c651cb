"""Showing a stored plan: first in the status, then on the pods."""

import asyncio
import contextlib
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from oarlock import Context
from oarlock.errors import OarlockError, describe
from oarlock.fields import dig
from oarlock.keys import POD, Object
from oarlock.kube import Conflict, NotFound
from oarlock.objects import annotations, is_terminating
from oarlock_transition_rule.decide.availability import uid_of
from oarlock_transition_rule.decide.status import (
    annotation_of,
    may_lack_targets,
    pod_details,
    status_of,
)
from oarlock_transition_rule.evaluator import Pass
from oarlock_transition_rule.model.extensions import Extensions
from oarlock_transition_rule.model.names import FINALIZER, LEDGER_ANNOTATION, detail_annotation
from oarlock_transition_rule.store.snapshot import read_named
from oarlock_transition_rule.validation import can_annotate, problems, warnings

_WRITES_AT_ONCE = 16


@dataclass(frozen=True)
class _Edit:
    pod: Object
    text: str | None
    """None removes the annotation."""
    permits: bool = False
    """It tells whoever watches the pod to go ahead."""


class Publisher:
    """Writes to pods for so long and no longer, so that a large rule set advances in slices."""

    def __init__(self, ctx: Context, seconds: float) -> None:
        self.left: set[str] = set()
        """The pods that are still to be written."""
        self.refusal = ""
        """Why the API server refused one of them."""
        self._ctx = ctx
        self._key = detail_annotation(ctx.key.name)
        self._deadline = time.monotonic() + seconds

    async def publish(
        self, result: Pass, extensions: Extensions, only: Collection[str] | None = None
    ) -> Object:
        """Returns the rule set. With `only`, pods of other UIDs are left to the next reconcile."""
        seen = result.seen
        selected = {pod["metadata"]["name"] for pod in seen.pods}
        before = result.stored.get("status") or {}
        departed = set(before.get("targets") or ()) - selected
        if only is None:
            if may_lack_targets(before):
                known = await self._ctx.list(POD, fields=self._fields)
            else:
                known = await read_named(self._ctx, POD, departed, self._fields, live=False)
            await self._erase(pod for pod in known if pod["metadata"]["name"] not in selected)
            departed = set(self.left)
        status = status_of(seen, result.plan, extensions.stage_names, result.now, departed)
        obj = await self._ctx.set_status(result.stored, status, reason="publish verdicts")
        if seen.rule_set.observed_generation != seen.rule_set.generation:
            self._warn(obj, extensions)
        if may_lack_targets(status) and not may_lack_targets(before):
            message = f"the status names {len(status['targets'])} of {len(selected)} selected pods"
            self._ctx.event(obj, "StatusTruncated", f"{message}; all are still judged")
        if can_annotate(seen.rule_set.name):
            pods = [pod for pod in seen.pods if only is None or uid_of(pod) in only]
            details = pod_details(result.plan, extensions.stage_names)
            await self._write(self._edits(pods, details), "show the pod's verdict")
        return obj

    async def withdraw(self, obj: Object | None) -> None:
        """Take the annotation off every pod, and once that is done, let go of the rule set."""
        await self._erase(await self._ctx.list(POD, fields=self._fields, live=obj is not None))
        finalizers = dig(obj, "metadata", "finalizers", default=[])
        if obj and not self.left and FINALIZER in finalizers:
            metadata: Object = {"finalizers": [name for name in finalizers if name != FINALIZER]}
            if not is_terminating(obj):
                metadata["annotations"] = {LEDGER_ANNOTATION: None}
            with contextlib.suppress(NotFound):
                await self._ctx.patch(
                    obj, {"metadata": metadata}, reason="remove the finalizer", if_unchanged=True
                )

    @property
    def _fields(self) -> list[tuple[str, ...]]:
        return [("metadata", "annotations", self._key)]

    def _warn(self, obj: Object, extensions: Extensions) -> None:
        for field, problem in problems(obj):
            self._ctx.event(obj, "InvalidRuleSet", f"{field}: {problem}", warning=True)
        for warning in warnings(obj, extensions):
            self._ctx.event(obj, "IneffectiveRule", warning, warning=True)

    def _edits(self, pods: Iterable[Object], details: Mapping[str, Object]) -> list[_Edit]:
        """Pods in a stage come first: someone is waiting for those."""
        edits = []
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["name"] not in details):
            detail = details.get(pod["metadata"]["name"])
            if (text := annotation_of(detail)) != annotations(pod).get(self._key):
                edits.append(_Edit(pod, text, permits=bool(detail and detail["passed"])))
        return edits

    async def _erase(self, pods: Iterable[Object]) -> None:
        edits = [_Edit(pod, None) for pod in pods if self._key in annotations(pod)]
        await self._write(edits, "remove the pod's verdict")

    async def _write(self, edits: Sequence[_Edit], reason: str) -> None:
        self.left.update(edit.pod["metadata"]["name"] for edit in edits)
        queue = iter(edits)

        async def work() -> None:
            for edit in queue:
                await self._patch(edit, reason)
                if time.monotonic() > self._deadline:
                    return

        await asyncio.gather(*(work() for _ in edits[:_WRITES_AT_ONCE]))

    async def _patch(self, edit: _Edit, reason: str) -> None:
        name, patch = edit.pod["metadata"]["name"], {"annotations": {self._key: edit.text}}
        try:
            with contextlib.suppress(NotFound):
                # A go-ahead is for the pod as it was judged, not as it has been relabelled since.
                await self._ctx.patch(
                    edit.pod, {"metadata": patch}, reason=reason, if_unchanged=edit.permits
                )
            self.left.discard(name)
        except Conflict:
            pass
        except OarlockError as error:
            self.refusal = f"cannot annotate the pod {name}: {describe(error)}"
