"""Queue and reconcile metrics, under controller-runtime's names so that its dashboards work."""

from prometheus_client import Counter, Histogram

from oarlock.v1 import controller_pb2 as pb

_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_QUEUE = ["name", "controller"]

_adds = Counter("workqueue_adds_total", "Times a key was woken.", _QUEUE)
_retries = Counter("workqueue_retries_total", "Retries after a failure.", _QUEUE)
_waits = Histogram(
    "workqueue_queue_duration_seconds", "Time a due key waited.", _QUEUE, buckets=_BUCKETS
)
_work = Histogram(
    "workqueue_work_duration_seconds", "Time a key took to process.", _QUEUE, buckets=_BUCKETS
)
_reconciles = Counter(
    "controller_runtime_reconcile_total", "Dispatched reconciles.", ["controller", "result"]
)
_errors = Counter("controller_runtime_reconcile_errors_total", "Failed reconciles.", ["controller"])
_terminal = Counter(
    "controller_runtime_terminal_reconcile_errors_total",
    "Failed reconciles that are not retried.",
    ["controller"],
)
_durations = Histogram(
    "controller_runtime_reconcile_time_seconds",
    "Time a reconcile took.",
    ["controller"],
    buckets=_BUCKETS,
)
_trips = Counter("oarlock_breaker_trips_total", "Hot loops that were throttled.", ["controller"])
timeouts = Counter(
    "controller_runtime_reconcile_timeouts_total",
    "Reconciles that a live replica did not finish in time.",
    ["controller"],
)


class DispatchMetrics:
    """One controller's series, which exist from the start so that rates are right."""

    def __init__(self, name: str) -> None:
        self.adds = _adds.labels(name, name)
        self.retries = _retries.labels(name, name)
        self.waits = _waits.labels(name, name)
        self.breaker_trips = _trips.labels(name)
        self._durations = (_work.labels(name, name), _durations.labels(name))
        self._errors = _errors.labels(name)
        self._terminal = _terminal.labels(name)
        results = ("success", "error", "requeue", "requeue_after")
        self._results = {result: _reconciles.labels(name, result) for result in results}
        timeouts.labels(name)

    def record_run(self, response: pb.ReconcileResponse, seconds: float) -> None:
        for histogram in self._durations:
            histogram.observe(seconds)
        if response.outcome == pb.OUTCOME_DONE:
            result = "requeue_after" if response.HasField("requeue_after") else "success"
            self._results[result].inc()
            return
        self._results["error"].inc()
        self._errors.inc()
        if response.outcome == pb.OUTCOME_TERMINAL:
            self._terminal.inc()
