"""A child that was refused for long is made soon after the refusal ends."""

import pytest

from oarlock import ApiError, Root
from oarlock.keys import SERVICE
from oarlock.objects import merge
from oarlock.offline.store import Store
from oarlock.testing import Harness
from oarlock_revision.controller import RevisionController
from oarlock_revision.model.names import CONFIGURATION, KNATIVE_SERVICE, REVISION, ROUTE
from tests.support.revision.builders import conditions_of
from tests.support.revision.route_world import World
from tests.support.revision.routes import route, to
from tests.support.revision.services import service


class OnlyServices(RevisionController):
    roots = (Root(KNATIVE_SERVICE),)


def with_a_service():
    obj = merge(service(), {"metadata": {"namespace": "default"}})
    return Harness(OnlyServices, objects=[obj], kinds=[CONFIGURATION, ROUTE, REVISION])


def with_a_route():
    world = World()
    world.h.apply(route(to("a")))
    return world.h


@pytest.mark.parametrize(
    ("start", "owner", "child"),
    [(with_a_service, KNATIVE_SERVICE, CONFIGURATION), (with_a_route, ROUTE, SERVICE)],
)
def test_it_does_not_wait_out_the_back_off(monkeypatch, start, owner, child):
    def over_quota(*_):
        raise ApiError(403, {"message": "exceeded quota"})

    h = start()
    with monkeypatch.context() as patch:
        patch.setattr(Store, "create", over_quota)
        h.advance("20m", failing_ok=True, limit=1000)
    assert conditions_of(h.get(owner, "web"))["Ready"] == "False/FailedCreate"
    h.advance("30s", failing_ok=True)
    assert h.get(child, "web")
