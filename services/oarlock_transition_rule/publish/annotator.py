"""Writes one rule set's detail annotation on pods."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oarlock import Conflict, Context, NotFound, Object
from oarlock.errors import OarlockError, describe
from oarlock.objects import annotations
from oarlock_transition_rule.decide.status import annotation_of
from oarlock_transition_rule.model.names import detail_annotation
from oarlock_transition_rule.model.pods import name_of
from oarlock_transition_rule.store.workers import for_each


@dataclass(frozen=True)
class _Edit:
    pod: Object
    text: str | None
    """None removes the annotation."""
    permits: bool = False
    """It tells whoever watches the pod to go ahead."""


class PodAnnotator:
    """Writes for about `seconds` from its creation, so that a large rule set advances in slices."""

    def __init__(self, ctx: Context, seconds: float) -> None:
        self.unwritten: set[str] = set()
        """The names of the pods that are still to be written."""
        self.error = ""
        """Why the API server refused one of them."""
        self._ctx = ctx
        self._key = detail_annotation(ctx.key.name)
        self._loop = asyncio.get_running_loop()
        self._deadline = self._loop.time() + seconds

    @property
    def fields(self) -> list[tuple[str, ...]]:
        """What it needs to have been read of a pod."""
        return [("metadata", "annotations", self._key)]

    async def show(self, pods: Iterable[Object], details: Mapping[str, Object]) -> None:
        """`details` has the pods in a stage, by name. They come first: someone waits for them."""
        edits = []
        for pod in sorted(pods, key=lambda pod: name_of(pod) not in details):
            detail = details.get(name_of(pod))
            text = annotation_of(detail)
            if text != annotations(pod).get(self._key):
                edits.append(_Edit(pod, text, permits=bool(detail and detail["passed"])))
        await self._write(edits, "show the pod's verdict")

    async def erase(self, pods: Iterable[Object]) -> None:
        edits = [_Edit(pod, None) for pod in pods if self._key in annotations(pod)]
        await self._write(edits, "remove the pod's verdict")

    async def _write(self, edits: Sequence[_Edit], reason: str) -> None:
        self.unwritten.update(name_of(edit.pod) for edit in edits)
        await for_each(
            edits,
            lambda edit: self._patch(edit, reason),
            # A dry run waits for no write, and under a debugger it may take any time.
            stop=lambda: not self._ctx.dry_run and self._loop.time() > self._deadline,
        )

    async def _patch(self, edit: _Edit, reason: str) -> None:
        name = name_of(edit.pod)
        patch = {"metadata": {"annotations": {self._key: edit.text}}}
        try:
            # A go-ahead is for the pod as it was judged, not as it has been relabelled since.
            await self._ctx.patch(edit.pod, patch, reason=reason, if_unchanged=edit.permits)
        except NotFound:
            self.unwritten.discard(name)
        except Conflict:
            pass  # it stays unwritten, and is judged again
        except OarlockError as error:
            self.error = f"cannot annotate the pod {name}: {describe(error)}"
        else:
            self.unwritten.discard(name)
