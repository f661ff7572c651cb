"""The service's settings."""

from datetime import timedelta
from typing import Annotated

import yaml
from pydantic import AfterValidator, BeforeValidator, Field

from oarlock.outbound import Hosts
from oarlock.selectors import Selector
from oarlock.settings import Commas, Duration, EnvAlias, Names, ServiceSettings
from oarlock_transition_rule.model.rules import CommonRuleType


def _parse_map(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        parsed = yaml.load(value or "{}", Loader=yaml.BaseLoader)
    except yaml.YAMLError:
        parsed = None
    if not isinstance(parsed, dict):
        raise ValueError(f"{value[:80]!r} is not a map such as '{{canary: \"track=canary\"}}'")
    return parsed


def _check_selector(text: str) -> str:
    if not Selector.parse(text).requirements:
        raise ValueError("an empty label selector would match every pod")
    return text


NamedSelectors = Annotated[
    dict[str, Annotated[str, AfterValidator(_check_selector)]], BeforeValidator(_parse_map)
]


class TransitionRuleSettings(ServiceSettings):
    skip_rule_types: Annotated[
        tuple[CommonRuleType, ...], Commas, EnvAlias("SKIP_POD_TRANSITION_RULES")
    ] = ()
    """Switch these types off in every rule set: availablePolicy, labelCheck, webhook."""
    honor_failure_policy: bool = False
    """Approve a pod if the call to a webhook with `failurePolicy: Ignore` fails. An explicit
    refusal still blocks the pod."""
    approval_hosts: Hosts = ()
    """The hosts that approval URLs may name: host, host:port or *.domain. Empty means any."""
    approval_timeout: Duration = Field(default=timedelta(seconds=30), gt=timedelta())
    """The timeout of one HTTP call to an approval server."""
    exempt_users: Names = ()
    """Users and groups whose evictions and deletions the guard allows, in addition to those
    that the webhook's configuration excludes."""
    workload_controllers: Names = (
        "system:kube-controller-manager",
        "system:serviceaccount:kube-system:replicaset-controller",
        "system:serviceaccount:kube-system:statefulset-controller",
        "system:serviceaccount:kube-system:replication-controller",
        "system:serviceaccount:kube-system:daemon-set-controller",
        "system:serviceaccount:kube-system:job-controller",
    )
    """Users whose deletes pass the budget when they only remove a workload's surplus pods."""
    long_hold: Duration = Field(default=timedelta(minutes=10), gt=timedelta())
    """Warn when a pod has waited, or has held a budget's slot, for this long. If an approval server
    still refuses the pod while other pods wait, the pod then loses its slot."""
    replacement_timeout: Duration = Field(default=timedelta(minutes=30), gt=timedelta())
    """How long a pod that was allowed to go counts as missing, if its owner has no scale
    subresource."""
    approval_retention: Duration = timedelta(hours=168)
    """How long a DisruptionApproval is kept as a record. One that is still valid is kept longer."""
    surge: bool = False
    """Let `surge` rules take pods out of their ReplicaSets. While this is off, those rules refuse
    evictions."""
    stages: NamedSelectors = Field(default_factory=dict)
    """Further stages, as a map from name to the label selector of the pods in it."""
    conditions: NamedSelectors = Field(default_factory=dict)
    """What rules may name in `conditions`, as a map from name to label selector."""
    unavailable_when: NamedSelectors = Field(default_factory=dict)
    """Pods that count as unavailable even when Ready, as a map from name to label selector."""
