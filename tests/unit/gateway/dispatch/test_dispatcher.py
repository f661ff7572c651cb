from unittest.mock import Mock

import grpc
import pytest

from oarlock import limits
from oarlock.rpc.handlers import RpcError
from oarlock_gateway.dispatch.dispatcher import Lane
from oarlock_gateway.settings import GatewaySettings
from tests.support.gateway.builders import EVENT, key


async def test_a_full_queue_refuses_callers_new_keys_but_takes_those_from_watches(monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_DEPTH", 2)
    lane = Lane("full", Mock(settings=GatewaySettings()))
    lane.lead()
    lane.enqueue(key("now"), EVENT)
    lane.enqueue(key("later"), EVENT, delay=60)
    with pytest.raises(RpcError, match="the queue of full is at its limit of 2 keys") as refused:
        lane.enqueue(key("new"), EVENT)
    assert refused.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
    lane.enqueue(key("later"), EVENT)
    lane.wake(key("new"), EVENT)
    assert lane.queue.depth() == 3
