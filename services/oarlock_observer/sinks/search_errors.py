"""What a refusal by Elasticsearch or OpenSearch means for the record that met it."""

import re
from typing import Any, Literal, NamedTuple

from oarlock.fields import dig

Verdict = Literal["refuse", "retry", "pause"]

_SHARD_LIMIT = re.compile(r"maximum (?:\w{1,20} )?shards open")
_SOURCE_IS_OBJECT = "object mapping for [source]"
_SOURCE_IS_TEXT = re.compile(r"failed to parse field \[source\] of type \[(?:text|keyword)\]")
_INDEX_BLOCK = re.compile(r"FORBIDDEN/[4589]/")
"""Closed, read-only, no writes, no metadata. Other blocks are a full disk or the whole cluster."""


class Problem(NamedTuple):
    """The status and error of a request, or of one item of a bulk request."""

    status: int
    type: str
    reason: str

    @classmethod
    def of(cls, status: int, error: Any) -> "Problem":
        reason = dig(error, "reason", default=error)
        return cls(status, str(dig(error, "type", default="")), str(reason))

    @property
    def is_shard_limit(self) -> bool:
        # A refusal of a document can quote it, so the words alone prove nothing.
        from_cluster = self.type in ("validation_exception", "illegal_argument_exception")
        return from_cluster and bool(_SHARD_LIMIT.search(self.reason))

    @property
    def is_exporters_index(self) -> bool:
        """kubernetes-event-exporter sends `source` as an object, and a record has it as text."""
        return self.status == 400 and _SOURCE_IS_OBJECT in self.reason

    @property
    def is_records_index(self) -> bool:
        """The reverse, met in compatible mode. The end of the reason quotes the document."""
        start = self.reason.partition(" in document")[0]
        return self.status == 400 and bool(_SOURCE_IS_TEXT.search(start))

    @property
    def is_index_unwritable(self) -> bool:
        """Somebody has closed the index or made it read-only, as is done to old ones."""
        blocked = self.type == "cluster_block_exception" and _INDEX_BLOCK.search(self.reason)
        return bool(blocked) or self.type == "index_closed_exception"

    @property
    def delays_creation(self) -> bool:
        """An index that was refused for this reason may yet be made, so must not be written to."""
        blocked = self.type == "cluster_block_exception" and not self.is_index_unwritable
        return blocked or self.is_shard_limit


def verdict_for(problem: Problem, *, current_index: bool, others_stored: bool) -> Verdict:
    """A fault that every new record would meet holds the backlog. Any other costs one record.

    `current_index` says that the record's index is the one for records of the present time.
    `others_stored` says that the same request stored some other record.
    """
    if problem.is_index_unwritable:
        return "pause" if current_index else "refuse"
    if problem.is_shard_limit:
        return "retry"
    if problem.type == "cluster_block_exception":
        return "pause" if problem.status == 403 else "retry"
    if problem.is_exporters_index or problem.is_records_index or problem.status in (401, 403, 404):
        return "refuse" if others_stored and not current_index else "pause"
    return "refuse" if problem.status == 400 else "retry"
