from unittest.mock import Mock

import grpc
import pytest

from oarlock import limits
from oarlock.rpc.handlers import RpcError
from oarlock_gateway.dispatch.dispatcher import Dispatcher
from oarlock_gateway.settings import GatewaySettings
from tests.support.gateway.builders import EVENT, key


async def test_a_full_queue_refuses_callers_new_keys_but_takes_those_from_watches(monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_DEPTH", 2)
    dispatcher = Dispatcher("full", Mock(settings=GatewaySettings()))
    dispatcher.lead()
    dispatcher.enqueue(key("now"), EVENT)
    dispatcher.enqueue(key("later"), EVENT, delay=60)
    with pytest.raises(RpcError, match="the queue of full is at its limit of 2 keys") as refused:
        dispatcher.enqueue(key("new"), EVENT)
    assert refused.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
    dispatcher.enqueue(key("later"), EVENT)
    dispatcher.scheduler.wake(key("new"), EVENT)
    assert dispatcher.queue.depth() == 3
