"""What one receiver would have been sent."""

from collections import Counter, deque
from datetime import datetime
from typing import Any

from oarlock.times import format_time
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.routing.templated import templates_in
from oarlock_observer.sinks.base import Sink
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.store.outbox import repeat_key
from oarlock_observer.templates import TemplateError

_COMMONEST = 5


class Tally:
    """It is offered the receiver's records in the order in which they were observed."""

    def __init__(self, receiver: Receiver, sink: Sink, examples: int) -> None:
        self.receiver = receiver
        self.sink = sink
        self.examples: deque[Outgoing] = deque(maxlen=examples)
        """The latest."""
        self._has_templates = any(templates_in(receiver))
        self._matched = 0
        self._reasons: Counter[str] = Counter()
        self._hours: Counter[datetime] = Counter()
        self._failures: Counter[str] = Counter()
        self._windows: deque[tuple[datetime, str]] = deque()
        """The end and the key of each open throttle window, the earliest first."""
        self._held: dict[str, Outgoing | None] = {}
        """For each open window, its latest repeat."""

    def offer(self, item: Outgoing) -> None:
        self._matched += 1
        now = item.record.observed_time
        self._end_windows(now)
        if not self.receiver.throttle or item.record.source == "gap":
            self._count(item, now)
        elif (key := repeat_key(item.record)) in self._held:
            self._held[key] = item
        else:
            self._begin_window(key, item, now)

    def finish(self) -> dict[str, Any]:
        """Let the open windows end, and give the counts."""
        self._end_windows(None)
        sent, failed = self._reasons.total(), self._failures.total()
        hour, most = self._hours.most_common(1)[0] if sent else (None, 0)
        return {
            "name": self.receiver.name,
            "sink": self.receiver.kind,
            "matched": self._matched,
            "throttled": self._matched - sent - failed,
            "deadLetters": failed,
            "records": sent,
            "busiestHour": {"start": format_time(hour), "records": most} if hour else None,
            "reasons": dict(self._reasons.most_common(_COMMONEST)),
            "templateErrors": dict(self._failures.most_common(_COMMONEST)),
        }

    def _begin_window(self, key: str, item: Outgoing, now: datetime) -> None:
        self._count(item, now)
        self._held[key] = None
        self._windows.append((now + self.receiver.throttle, key))

    def _end_windows(self, now: datetime | None) -> None:
        """One that held a repeat sends it, and begins again."""
        while self._windows and (now is None or self._windows[0][0] <= now):
            end, key = self._windows.popleft()
            if repeat := self._held.pop(key):
                self._begin_window(key, repeat, end)

    def _count(self, item: Outgoing, now: datetime) -> None:
        try:
            if self._has_templates:
                self.sink.render_templates(item)
        except TemplateError as error:
            self._failures[str(error)] += 1
            return
        self._reasons[item.record.reason] += 1
        self._hours[now.replace(minute=0, second=0, microsecond=0)] += 1
        self.examples.append(item)
