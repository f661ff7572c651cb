"""An observer that SIGKILLs itself on reaching the boundary named in a file beside its database."""

import os
import signal

from oarlock_observer import controller
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.recording.writer import HistoryWriter
from oarlock_observer.sinks.delivery import DeliveryWorker
from oarlock_observer.sinks.files import FileSink
from oarlock_observer.store import outbox

BOUNDARIES = (
    "before a batch's commit",
    "after a batch's commit",
    "before a send",
    "within a send",
    "after a send",
    "before a delivery's commit",
    "after a delivery's commit",
)


class CrashingObserver(controller.ObserverController):
    async def start(self):
        self._order = self.settings.database.with_name("crash-at")
        self._trap_batches()
        self._trap_sends()
        await super().start()

    def _reach(self, boundary, reached=True, last_act=lambda: None):
        try:
            ordered = reached and self._order.read_text() == boundary
        except FileNotFoundError:
            return
        if ordered:
            last_act()
            self._order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    def _trap_batches(self):
        store, announce = Recorder.store, HistoryWriter.announce

        def storing(recorder):
            result = store(recorder)
            self._reach("before a batch's commit", result.records)
            return result

        def announcing(writer, result):
            self._reach("after a batch's commit", result.records)
            announce(writer, result)

        Recorder.store, HistoryWriter.announce = storing, announcing

    def _trap_sends(self):
        append, save_result, commit = FileSink._append, outbox.save_result, DeliveryWorker._commit

        def appending(sink, data):
            self._reach("before a send")
            self._reach("within a send", last_act=lambda: append(sink, data[:-20]))
            position = append(sink, data)
            self._reach("after a send")
            return position

        def saving(db, receiver, **result):
            save_result(db, receiver, **result)
            self._reach("before a delivery's commit", result["delivered"])

        async def committing(worker, result):
            await commit(worker, result)
            self._reach("after a delivery's commit", result.delivered)

        FileSink._append, outbox.save_result, DeliveryWorker._commit = appending, saving, committing
