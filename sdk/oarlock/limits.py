"""The size limits that callers can meet. `docs/reference/operations.md` lists them."""

MESSAGE_BYTES = 4 << 20
"""One gRPC request. Larger answers are streamed."""

RESPONSE_BYTES = 64 << 20
"""One gRPC response, which may hold many patches."""

RECORDING_BYTES = 16 << 20
"""The file of one recorded reconcile."""

BATCH_BYTES = 1 << 20
"""A streamed message is sent once it is this large; also the largest object a dispatch carries."""

STREAM_ANSWER_BYTES = 256 << 10
"""A larger answer would hold up the other keys on a dispatch stream, so it gets its own call."""

READS_AHEAD = 8
"""Queries whose answers go with a key, within `STREAM_ANSWER_BYTES` for them all."""

KEY_LENGTH = 640
"""Room for the longest namespace, kind, group and name."""

QUERIES_PER_READ = 1000
QUERY_BYTES = 64 << 10
"""One query, its label selector included."""
FIELDS_PER_QUERY = 256
DEPENDENCIES_PER_KEY = 1000

QUEUE_DEPTH = 100_000
"""Past this, Enqueue and Trigger refuse new keys. Keys from watches are always taken."""

ATTENTION_ITEMS = 50
"""From one reconcile, or one replica's Status."""

REMARKS_PER_RUN = 1000
"""From one reconcile in a plan."""

RUNS_PER_KEY = 5
HISTORY_BYTES = 8 << 20
"""Per controller. The keys that ran longest ago are forgotten first."""

HISTORY_PATCH_BYTES = 4096

JOURNAL_BYTES = 4 << 20
"""The writes that one process keeps for the observer."""

CHANGES_PER_WRITE = 50

PLANS_AT_ONCE = 8
PLAN_INPUTS = 2000
PLAN_OBJECTS = 20_000
"""Those that one plan's inputs and writes change."""
PLAN_BYTES = 64 << 20
"""Of those objects, as JSON."""
PLAN_LISTED_BYTES = 32 << 20
"""What one plan reads from the API server, because the cache lacks it."""
PLAN_ROUNDS = 64
PLAN_RUNS = 100_000
PLAN_SECONDS = 300
