"""An event loop on a thread of its own, so that synchronous tests can run servers."""

import asyncio
import threading
from contextlib import contextmanager


class Background:
    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(60)

    def call(self, function):
        async def call():
            return function()

        return self.run(call())

    @contextmanager
    def shut(self, gate):
        """Keep an asyncio.Event cleared inside the block."""
        self.call(gate.clear)
        try:
            yield
        finally:
            self.call(gate.set)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        async def cancel_all():
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.run(cancel_all())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


def open_gate():
    gate = asyncio.Event()
    gate.set()
    return gate
