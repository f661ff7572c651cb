"""What Status makes of a controller's `explain`."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from oarlock import Lines
from oarlock.offline.service import OfflineService
from oarlock.offline.store import Store
from oarlock.offline.transport import MemoryTransport
from oarlock.rpc.access import CALLER, Caller
from oarlock.runtime.servicer import ControllerServicer
from oarlock.v1.controller_pb2 import StatusRequest
from tests.support.recording.mailer import Mailer, MailerSettings

USERS_TEXT = "denied\nweb is Ready\x1b[2J"


def now():
    return datetime(2026, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        pytest.param(USERS_TEXT, ["denied web is Ready\\x1b[2J"], id="a str is one line"),
        pytest.param(Lines(["a", USERS_TEXT]), ["a", "denied web is Ready\\x1b[2J"], id="Lines"),
        pytest.param(Lines(["a"] * 51), [*["a"] * 49, "a a"], id="too many"),
    ],
)
async def test_only_the_controller_starts_a_new_line(text, lines):
    class Explaining(Mailer):
        async def explain(self, ctx):
            return text

    service = OfflineService(Explaining, MailerSettings(), MemoryTransport(Store(now)), now)
    CALLER.set(Caller())
    call = SimpleNamespace(invocation_metadata=lambda: ())
    servicer = ControllerServicer(Explaining(service))
    response = await servicer.Status(StatusRequest(key="shop/job"), call)
    assert response.key_status.split("\n") == lines
