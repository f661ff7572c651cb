"""Whether the DisruptionPolicies that exist are enforced."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

from oarlock.errors import NotServed
from oarlock.fields import dig
from oarlock.keys import Key, Object
from oarlock.kube import Forbidden, Kube
from oarlock.objects import condition, is_terminating
from oarlock.selectors import is_label_key
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import DISRUPTION_POLICY, NODE
from oarlock_cli.doctor.checks.rivals import installed_rival
from oarlock_cli.doctor.findings import Finding
from oarlock_cli.doctor.installation import Installation
from oarlock_cli.output.wording import count

_CONTROLLER = "transition-rule"
_SETTING_OF_POLICIES = "approval-retention"
"""A replica that lacks it is from before policies."""
_MOST_NAMED = 5


async def check_policies(install: Installation) -> list[Finding]:
    """It says nothing where there is no policy."""
    if not (policies := await _list(install)):
        return []
    if cause := await _why_none_is_enforced(install):
        problem, remedy = cause
        message = f"No DisruptionPolicy is enforced, as {problem}. Pods leave despite "
        return [Finding("error", message + _names(policies), remedy)]
    findings = [finding for policy in policies if (finding := _check_one(install, policy))]
    if len(findings) > _MOST_NAMED:
        more = f"And {len(findings) - _MOST_NAMED} more are not enforced"
        command = hints.kubectl(install.options, "get", "dpol", "-A")
        findings[_MOST_NAMED:] = [Finding("warning", more, f"see `{command}`")]
    with contextlib.suppress(Forbidden):  # not everyone may list nodes
        findings += await _check_node_labels(install, policies)
    return findings or [Finding("ok", f"{count(len(policies), 'DisruptionPolicy')} in force")]


async def _list(install: Installation) -> list[Object]:
    """Of an install that is confined to some namespaces, only theirs."""
    namespaces = (install.overview and install.overview.namespaces) or [""]
    try:
        lists = [await install.kube.list_leniently(DISRUPTION_POLICY, each) for each in namespaces]
    except NotServed:
        return []
    return [item.object for listed in lists for item in listed if not is_terminating(item.object)]


async def _why_none_is_enforced(install: Installation) -> tuple[str, str] | None:
    """The problem and its remedy."""
    if _CONTROLLER not in install.services:
        return f"{_CONTROLLER} is not installed", "install it from the chart"
    if reason := install.observing.get(_CONTROLLER):
        return f"{_CONTROLLER} only observes ({reason})", "remove that cause"
    settings = install.settings.get(_CONTROLLER, {})
    if settings and _SETTING_OF_POLICIES not in settings:
        return f"a replica of {_CONTROLLER} is from before policies", "finish the upgrade"
    # The service may be down, or may not have noticed yet.
    rival = await installed_rival(install, _CONTROLLER)
    if rival and settings.get("ignore-upstream") != "true":
        return f"{rival} is installed", f"remove it, or set ignore-upstream for {_CONTROLLER}"
    return None


def _check_one(install: Installation, policy: Object) -> Finding | None:
    """`guard: None` is its author's choice."""
    enforced, key = condition(policy, "Enforced"), Key.of(policy)
    if enforced and (enforced["status"] == "True" or enforced.get("reason") == "GuardOff"):
        return None
    why = enforced.get("message", "") if enforced else "it has not been evaluated"
    message = f"The DisruptionPolicy {_names([policy])} is not enforced as written: {why}"
    command = hints.oarlock(install.options, "why", f"dpol/{key.name}", "-n", key.namespace)
    return Finding("warning", message, f"see `{command}`")


async def _check_node_labels(install: Installation, policies: Sequence[Object]) -> list[Finding]:
    by_label = defaultdict(list)
    for policy in policies:
        for rule in dig(policy, "spec", "rules", default=()):
            label = dig(rule, "zoneBudget", "nodeLabel", default="")
            if is_label_key(label) and not rule.get("disabled"):
                by_label[label].append(policy)
    command = hints.kubectl(install.options, "get", "nodes", "--show-labels")
    return [
        Finding(
            "warning",
            f"No node has the label {label}, so the zoneBudget of {_names(users)} holds its pods",
            f"correct its nodeLabel, or label the nodes: see `{command}`",
        )
        for label, users in by_label.items()
        if not await _any_node_has(install.kube, label)
    ]


async def _any_node_has(kube: Kube, label: str) -> bool:
    nodes, params = await kube.discovery.resolve(NODE), {"labelSelector": label, "limit": "1"}
    async with contextlib.aclosing(kube.pages(nodes, "", params, metadata_only=True)) as pages:
        async for page in pages:
            if page.items:
                return True
    return False


def _names(policies: Sequence[Object]) -> str:
    names = [f"{key.namespace}/{key.name}" for key in map(Key.of, policies[:_MOST_NAMED])]
    more = len(policies) - len(names)
    return ", ".join(names) + (f" and {more} more" if more else "")
