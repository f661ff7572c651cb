"""The names that users, Kuperator and this service share."""

from oarlock.keys import Kind, Object

RULE_SET = Kind("PodTransitionRule", "apps.kusionstack.io", "v1alpha1")
POLICY = Kind("DisruptionPolicy", "oarlock.dev", "v1alpha1")
DISRUPTION_APPROVAL = Kind("DisruptionApproval", "oarlock.dev", "v1alpha1")
COLLA_SET = Kind("CollaSet", "apps.kusionstack.io", "v1alpha1")
REPLICA_SET = Kind("ReplicaSet", "apps", "v1")
STATEFUL_SET = Kind("StatefulSet", "apps", "v1")
DAEMON_SET = Kind("DaemonSet", "apps", "v1")
NODE = Kind("Node", "", "v1")
JOB = Kind("Job", "batch", "v1")
POD_BUDGET = Kind("PodDisruptionBudget", "policy", "v1")

PRE_CHECK = "PreCheck"
POST_CHECK = "PostCheck"
NO_STAGE = "Unknown"
STAGE_LABEL_PREFIXES = {
    PRE_CHECK: "pre-check.podopslifecycle.kusionstack.io",
    POST_CHECK: "post-check.podopslifecycle.kusionstack.io",
}

FINALIZER = "finalizer.operating.kusionstack.io/protected"
POLICY_FINALIZER = "oarlock.dev/disruption-policy"
SKIP_ANNOTATION = "podtransitionrule.kusionstack.io/skip-rule-conditions"
CONTROL_LABEL = "kusionstack.io/control"
SERVICE_AVAILABLE_LABEL = "podopslifecycle.kusionstack.io/service-available"

HASH_LABEL = "pod-template-hash"
SURGE_KEY = "oarlock.dev/surge"
"""Of the label and of the annotation that a released pod has."""

GUARD_LABEL = "oarlock.dev/transition-guard"
GUARD_ANNOTATION = "oarlock.dev/guard"
LEDGER_ANNOTATION = "oarlock.dev/transition-ledger"


def is_policy(rule_set: Object) -> bool:
    return rule_set.get("kind") == POLICY.name


def finalizer_of(rule_set: Object) -> str:
    return POLICY_FINALIZER if is_policy(rule_set) else FINALIZER


def detail_annotation(rule_set: str) -> str:
    return f"detail.podtransitionrule.kusionstack.io/{rule_set}"
