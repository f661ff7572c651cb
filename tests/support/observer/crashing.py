"""An observer that SIGKILLs itself on reaching the boundary named in a file beside its database."""

import os
import signal

from oarlock_observer import controller
from oarlock_observer.recording.recorder import Recorder
from oarlock_observer.recording.writer import Journal
from oarlock_observer.sinks.delivery import Worker
from oarlock_observer.sinks.files import FileSink
from oarlock_observer.store import outbox

BOUNDARIES = (
    "before a batch's commit",
    "after a batch's commit",
    "before a send",
    "within a send",
    "after a send",
    "before a receipt's commit",
    "after a receipt's commit",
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
        store, announce = Recorder.store, Journal.announce

        def storing(recorder):
            stored = store(recorder)
            self._reach("before a batch's commit", stored.records)
            return stored

        def announcing(journal, stored):
            self._reach("after a batch's commit", stored.records)
            announce(journal, stored)

        Recorder.store, Journal.announce = storing, announcing

    def _trap_sends(self):
        append, settle, commit = FileSink._append, outbox.settle, Worker._commit

        def appending(sink, data):
            self._reach("before a send")
            self._reach("within a send", last_act=lambda: append(sink, data[:-20]))
            position = append(sink, data)
            self._reach("after a send")
            return position

        def settling(db, receiver, **receipt):
            settle(db, receiver, **receipt)
            self._reach("before a receipt's commit", receipt["delivered"])

        async def committing(worker, receipt):
            await commit(worker, receipt)
            self._reach("after a receipt's commit", receipt.delivered)

        FileSink._append, outbox.settle, Worker._commit = appending, settling, committing
