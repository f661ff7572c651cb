"""The writes that turn the children that exist into those that are wanted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from oarlock.children import drift
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed


@dataclass(frozen=True)
class Step:
    verb: Literal["create", "update", "delete"]
    child: Child
    live: Object
    """Empty for a create."""
    wanted: Object
    """Empty for a delete."""
    patch: Object = field(default_factory=dict)

    @property
    def is_destructive(self) -> bool:
        """Whether it deletes a child or stops every pod."""
        scales_to_zero = self.verb == "update" and dig(self.wanted, "spec", "replicas") == 0
        return scales_to_zero or self.verb == "delete"

    def __str__(self) -> str:
        name = (self.live or self.wanted)["metadata"]["name"]
        return f"{self.verb} the {self.child.kind.name} {name}"


def plan_steps(
    observed: Observed, wanted: Mapping[Child, Object], overruled: frozenset[str]
) -> list[Step]:
    """Deletions come first, so that an HPA is gone before its Deployment is scaled."""
    steps = []
    for child in reversed(Child):
        if child not in wanted and (live := observed.owned(child)):
            steps.append(Step("delete", child, live, {}))
    for child, obj in wanted.items():
        if not observed.found.get(child):
            steps.append(Step("create", child, {}, obj))
        elif live := observed.owned(child):
            patch = drift.repair_patch(live, obj, overruled)
            if patch:
                steps.append(Step("update", child, live, obj, patch))
    return steps
