"""Running a routes file over records. Nothing is sent, unless `send` is called."""

from collections.abc import Iterable, Mapping
from typing import Any

from oarlock.errors import InvalidInput, describe, suggestion
from oarlock.times import Clock, format_time
from oarlock_observer.checking.tally import Tally
from oarlock_observer.model.records import Cluster
from oarlock_observer.routing.loading import Reading
from oarlock_observer.routing.needs import needs_of, reported
from oarlock_observer.routing.receivers import Receiver
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks.base import SendResult, Sink
from oarlock_observer.sinks.factory import make_sink
from oarlock_observer.sinks.options import sink_options
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.store.extras import Stored

_LOCAL_SINKS = ("stdout", "file", "prometheus")
"""What these do here would show nothing about what they do in the observer's pod."""


class Trial:
    def __init__(
        self, reading: Reading, environ: Mapping[str, str], clock: Clock, only: str, examples: int
    ) -> None:
        """`only` is the name of a receiver, or empty for all."""
        routes = self._routes = reading.routes
        if only and only not in reading.names:
            hint = suggestion(only, reading.names) or f"; defined: {', '.join(reading.names)}"
            raise InvalidInput(f"unknown receiver {only!r}{hint}")
        self.cluster = Cluster(routes.cluster_name)
        self._reading = reading
        self._clock = clock
        self._options = sink_options(ObserverSettings(), routes, environ)
        self._unsendable = {
            name: "it uses a variable that is not set here"
            for name, index in reading.names.items()
            if index in reading.incomplete
        }
        """Why, by receiver."""
        self._tallies = {
            each.name: Tally(each, self._sink(each), examples)
            for each in routes.receivers
            if only in ("", each.name)
        }

    def run(self, records: Iterable[Stored]) -> dict[str, Any]:
        total = unrouted = backfilled = 0
        for record, extras, annotations in records:
            matchable = annotations.subject if annotations else record.annotations
            names = self._routes.receivers_of(record, matchable, reported(record, extras))
            total += 1
            unrouted += not names
            backfilled += bool(names and record.backfilled)
            item = Outgoing(record, self._options, self._clock(), extras, annotations)
            for name in names & self._tallies.keys():
                self._tallies[name].offer(item)
        receivers = list(map(self._summary, self._tallies.values()))
        return {
            "records": total,
            "unrouted": unrouted,
            "backfilled": backfilled,
            "receivers": receivers,
        }

    def limits_of_history(self) -> list[str]:
        """How a run over the history can differ from what the file will do."""
        routes, needs = self._routes, needs_of(self._routes)
        limits = []
        if routes.annotation_keys or needs.annotations:
            limits.append("The history has only the annotations that record-annotations allows.")
        if routes.needs_subjects or needs.subjects:
            limits.append(
                "An Event about anything but a pod has labels only if the routes of its time "
                "needed them."
            )
        return limits

    def limits_of_sample(self, sample: Iterable[Stored]) -> list[str]:
        """How a run over some Events can differ from what the file will do."""
        rules = [rule for _, rule in self._routes.route.rules()]
        if any(rule.labels for rule in rules) and not any(each.record.labels for each in sample):
            return ["No rule on labels matched, as these Events lack their subjects' labels."]
        return []

    async def send(self, name: str) -> dict[str, Any]:
        """Try once to send a receiver its examples."""
        tally, result = self._tallies[name], SendResult()
        skipped = problem = ""
        if (sink := tally.receiver.kind) in _LOCAL_SINKS:
            skipped = f"a {sink} sink writes only where it runs"
        elif tally.examples:
            problem = self._unsendable.get(name, "")
        try:
            for item in () if skipped or problem else tally.examples:
                result.position = await tally.sink.prepare(result.position)
                await tally.sink.send([item], result)
        except Exception as error:
            problem = describe(error)
        finally:
            await tally.sink.close()
        problem = problem or next(iter(result.refused.values()), result.warning)
        hide = self._reading.hide
        return {"delivered": len(result.delivered), "skipped": skipped, "problem": hide(problem)}

    def _sink(self, receiver: Receiver) -> Sink:
        try:
            return make_sink(receiver, self.cluster, self._clock, self._options)
        except OSError as error:
            self._unsendable[receiver.name] = f"its TLS files do not load here: {error.strerror}"
        config = getattr(receiver, receiver.kind).model_copy(update={"tls": None})
        receiver = receiver.model_copy(update={receiver.kind: config})
        return make_sink(receiver, self.cluster, self._clock, self._options)

    def _summary(self, tally: Tally) -> dict[str, Any]:
        counts, hide = tally.finish(), self._reading.hide
        counts["templateErrors"] = {hide(why): n for why, n in counts["templateErrors"].items()}
        examples = [
            {
                "id": item.record.id,
                "time": format_time(item.record.time),
                "reason": item.record.reason,
                "object": f"{item.record.object.kind}/{item.record.object.name}",
                "namespace": item.record.namespace,
                "body": hide(tally.sink.preview(item)),
            }
            for item in tally.examples
        ]
        return counts | {"examples": examples}
