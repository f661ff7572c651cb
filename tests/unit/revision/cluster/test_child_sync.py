"""Writing children beside a webhook."""

from oarlock_revision.cluster.child_sync import ChildSync
from oarlock_revision.decide.steps import plan_steps
from oarlock_revision.model.names import Child
from oarlock_revision.model.observed import Observed
from tests.support.revision.builders import UID, as_created, pod_of, wanted_deployment


class ImageRewritingContext:
    """A context whose writes pass through a webhook that replaces the image."""

    dry_run = False

    async def create(self, obj, reason):
        live = as_created(obj) | {"metadata": obj["metadata"] | {"uid": "child"}}
        pod_of(live)["containers"][0]["image"] = "mirror.example/web"
        return live


async def test_a_webhook_that_overrules_a_field_is_not_fought():
    child_sync, wanted = ChildSync(), {Child.DEPLOYMENT: wanted_deployment()}
    (step,) = plan_steps(Observed(UID), wanted, frozenset())
    live = await child_sync.apply(ImageRewritingContext(), step)
    observed = Observed(UID, {Child.DEPLOYMENT: live})
    overruled = child_sync.remembered(observed)
    assert plan_steps(observed, wanted, overruled) == []

    live["spec"]["replicas"] = 0
    assert [step.verb for step in plan_steps(observed, wanted, overruled)] == ["update"]
