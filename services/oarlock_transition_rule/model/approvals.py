"""How a webhook rule polls its approval server, and what a call to that server comes to."""

from dataclasses import dataclass
from typing import Literal

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_transition_rule.model.rules import Rule

POLL_DEFAULTS = {"intervalSeconds": 5, "timeoutSeconds": 60}

_LONGEST_SECONDS = 365 * 86400


@dataclass(frozen=True)
class PollConfig:
    url: str
    ca_bundle: str
    query_key: str
    interval: int
    timeout: int
    """In seconds, as is the interval."""


@dataclass(frozen=True)
class CallResult:
    kind: Literal["approved", "refused", "failed", "polling", "stopped"]
    """`approved` is for all the pods that were asked about."""
    message: str = ""
    finished: frozenset[str] = frozenset()
    """The names of the pods that are approved, whatever the kind."""
    task_id: str = ""
    trace: str = ""


def poll_config(rule: Rule) -> PollConfig | None:
    poll = dig(rule.spec, "clientConfig", "poll")
    if poll is None:
        return None
    return PollConfig(
        url=poll.get("url", ""),
        ca_bundle=poll.get("caBundle", ""),
        query_key=poll.get("rawQueryKey") or "task-id",
        interval=_seconds(poll, "intervalSeconds"),
        timeout=_seconds(poll, "timeoutSeconds"),
    )


def _seconds(poll: Object, field: str) -> int:
    seconds: int = dig(poll, field, default=POLL_DEFAULTS[field])
    return min(max(seconds, 1), _LONGEST_SECONDS)
