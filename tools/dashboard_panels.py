"""What the dashboard shows. The labels `namespace`, `job` and `pod` come from a ServiceMonitor."""

from dashboard import Graph, Rows, Stat

_OURS = 'namespace="$namespace", job=~"oarlock-.+"'


def series(metric: str, *matchers: str) -> str:
    """Other controllers in the namespace may export the same names, so the job is matched too."""
    return f"{metric}{{{', '.join([_OURS, *matchers])}}}"


def rate(metric: str, by: str) -> str:
    return f"sum by ({by}) (rate({series(metric)}[$__rate_interval]))"


def highest(metric: str, by: str, *matchers: str) -> str:
    """For a gauge that each replica reports, so that a sum would count it twice."""
    return f"max by ({by}) ({series(metric, *matchers)})"


def p99(histogram: str, by: str) -> str:
    return f"histogram_quantile(0.99, {rate(f'{histogram}_bucket', f'le, {by}')})"


_BROKEN_WATCHES = highest("oarlock_watch_state", "kind", 'state=~"forbidden|unavailable"')
_ALL_WATCHES = highest("oarlock_watch_state", "kind")

ROWS: Rows = {
    "Health": [
        Stat(
            "Leading gateways",
            "While no gateway leads, nothing is reconciled.",
            f"sum({series('leader_election_master_status')}) or vector(0)",
            colours=(("red", 0), ("green", 1)),
        ),
        Stat(
            "Controllers down",
            "Controllers with no replica that answers. `oarlock status` says why.",
            f"sum({highest('oarlock_ready_replicas', 'controller')} == bool 0)",
        ),
        Stat(
            "Controllers paused",
            "Controllers that write nothing until `oarlock resume`.",
            f"sum({highest('oarlock_controller_paused', 'controller')})",
            colours=(("green", 0), ("orange", 1)),
        ),
        Stat(
            "Failing objects",
            "Objects whose last reconcile failed. `oarlock status` names them.",
            f"sum({highest('oarlock_failing_keys', 'controller')})",
        ),
        Stat(
            "Broken watches",
            "Kinds that the gateway is forbidden to watch, or cannot reach.",
            f"sum({_BROKEN_WATCHES} or 0 * {_ALL_WATCHES})",
        ),
        Stat(
            "Observer lag",
            "For how long the observer has been behind in storing the history.",
            f"max({series('oarlock_observer_feed_lag_seconds')})",
            unit="s",
            colours=(("green", 0), ("red", 60)),
        ),
    ],
    "Reconciles": [
        Graph(
            "Reconciles",
            "Reconciles that the gateway dispatched. A cluster at rest has almost none.",
            rate("controller_runtime_reconcile_total", "controller"),
            "{{controller}}",
            "ops",
        ),
        Graph(
            "Failed reconciles",
            "A few are write conflicts, and are retried. Act when the failures go on.",
            rate("controller_runtime_reconcile_errors_total", "controller"),
            "{{controller}}",
            "ops",
        ),
        Graph(
            "Time per reconcile, p99",
            "A controller has a line only while it reconciles.",
            p99("controller_runtime_reconcile_time_seconds", "controller"),
            "{{controller}}",
            "s",
        ),
        Graph(
            "Objects in the queue",
            "If a queue keeps growing, its controller needs more replicas or a higher write rate.",
            f"sum by (controller) ({series('workqueue_depth')})",
            "{{controller}}",
        ),
        Graph(
            "Time in the queue, p99",
            "From when an object was due until its reconcile began.",
            p99("workqueue_queue_duration_seconds", "controller"),
            "{{controller}}",
            "s",
        ),
        Graph(
            "Ready replicas",
            "The replicas of each controller that answer the gateway.",
            highest("oarlock_ready_replicas", "controller"),
            "{{controller}}",
        ),
    ],
    "The API server": [
        Graph(
            "Writes",
            "What the controllers write to the cluster.",
            rate("oarlock_writes_total", "controller, result"),
            "{{controller}}: {{result}}",
            "ops",
        ),
        Graph(
            "Requests by status code",
            "Act when 401, 403 or 429 persists.",
            rate("rest_client_requests_total", "code"),
            "{{code}}",
            "reqps",
        ),
        Graph(
            "Time per admission request, p99",
            "The API server waits this long for a webhook.",
            p99("controller_runtime_webhook_latency_seconds", "job, webhook"),
            "{{job}} {{webhook}}",
            "s",
        ),
    ],
    "Boosts and drains": [
        Graph(
            "Pods that a boost selected",
            "A workload's first pods can be missing here. `oarlock boosts` has exact counts.",
            rate("oarlock_boost_pods_total", "outcome"),
            "{{outcome}}",
            "ops",
        ),
        Graph(
            "Extra cores requested by boosts",
            "A boost's whole cost is counted when it ends, so only the average is meaningful.",
            rate("oarlock_boost_extra_core_seconds_sum", "boost_kind"),
            "{{boost_kind}}",
        ),
        Graph(
            "Guarded evictions and deletes",
            "A drain asks again after each refusal. `oarlock why pod/NAME` gives the reason.",
            rate("oarlock_transition_guard_verdicts_total", "verdict"),
            "{{verdict}}",
            "reqps",
        ),
    ],
    "The observer": [
        Graph(
            "Records stored",
            "What the observer adds to the history.",
            rate("oarlock_observer_records_total", "source"),
            "{{source}}",
            "ops",
        ),
        Graph(
            "Records awaiting delivery",
            "A backlog grows while its receiver is away. `oarlock receivers` says why.",
            highest("oarlock_observer_backlog_records", "receiver"),
            "{{receiver}}",
        ),
        Graph(
            "Dead letters",
            "Records that a receiver refused. They are kept, and can be replayed.",
            highest("oarlock_observer_dead_letters", "receiver", 'receiver!=""'),
            "{{receiver}}",
        ),
    ],
    "Resources": [
        Graph(
            "CPU cores",
            "A process can use about one core.",
            rate("process_cpu_seconds_total", "pod"),
            "{{pod}}",
        ),
        Graph(
            "Memory",
            "The memory of a gateway grows with the objects that it watches.",
            highest("process_resident_memory_bytes", "pod"),
            "{{pod}}",
            "bytes",
        ),
        Graph(
            "Free space for the history",
            "On the observer's volume.",
            f"min({series('oarlock_observer_volume_free_bytes')})",
            "free",
            "bytes",
        ),
    ],
}
