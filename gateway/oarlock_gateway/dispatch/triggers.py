"""The Trigger calls that wait for the result of a key's next run."""

import asyncio
from collections.abc import Iterable

import grpc

from oarlock.keys import Key
from oarlock.rpc.handlers import RpcError
from oarlock.v1.controller_pb2 import ReconcileResponse

Trigger = asyncio.Future[ReconcileResponse]


class WaitingTriggers:
    def __init__(self) -> None:
        self._waiting: dict[Key, list[Trigger]] = {}

    async def wait(self, key: Key) -> ReconcileResponse:
        trigger: Trigger = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, []).append(trigger)
        try:
            return await trigger
        finally:
            waiting = self._waiting.get(key, [])
            if trigger in waiting:
                waiting.remove(trigger)
            if not waiting:
                self._waiting.pop(key, None)

    def take(self, key: Key) -> list[Trigger]:
        """For a run that begins now, which must answer or fail them."""
        return self._waiting.pop(key, [])

    def fail_all(self, message: str) -> None:
        for triggers in self._waiting.values():
            fail_triggers(triggers, message)


def answer_triggers(triggers: Iterable[Trigger], response: ReconcileResponse) -> None:
    for trigger in triggers:
        if not trigger.done():
            trigger.set_result(response)


def fail_triggers(triggers: Iterable[Trigger], message: str) -> None:
    """Those that have their answer keep it."""
    for trigger in triggers:
        if not trigger.done():
            trigger.set_exception(RpcError(grpc.StatusCode.UNAVAILABLE, message))
