"""An observer that SIGKILLs itself once every receiver is at the point that a file names."""

import asyncio
import os
import signal

from oarlock_observer import controller
from oarlock_observer.sinks.delivery import DeliveryWorker

POINTS = ("before a send", "within a send", "after a send")
"""Nothing of the send is committed at any of them."""


class CrashingSinks(controller.ObserverController):
    async def start(self):
        order, send = self.settings.database.with_name("crash-at"), DeliveryWorker._send
        arrived = set()

        async def sending(worker, items, result):
            if not order.exists():
                return await send(worker, items, result)
            point = order.read_text()
            if point != "before a send":
                await send(worker, items[:1] if point == "within a send" else items, result)
            arrived.add(worker.name)
            if arrived == set(self._writer.workers):
                order.with_name(point).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return await asyncio.Event().wait()

        DeliveryWorker._send = sending
        await super().start()
