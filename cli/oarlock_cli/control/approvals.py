"""Approves a pod's disruption, and lists the pods that wait for that.

It asks only the API server, as the caller, and needs no more than the role `oarlock-approver`.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from oarlock.errors import InvalidInput, NotServed, OarlockError
from oarlock.fields import dig
from oarlock.keys import POD, Key, Object, is_name
from oarlock.kube import Forbidden, Invalid, Kube
from oarlock.objects import is_terminating, labels
from oarlock.selectors import Selector
from oarlock.times import parse_duration, parse_time
from oarlock_cli.client import hints
from oarlock_cli.client.kinds import DISRUPTION_POLICY
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.facts.drains.rule_sets import RuleSet
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.wording import object_title

_WHO_AM_I = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
_LONGEST_PREFIX = 57
"""Of a generated name, before its dash and its five random characters."""


@dataclass(frozen=True)
class Proposal:
    """What an approval would say."""

    pod: Key
    uid: str
    node: str
    policy: Key
    approver: str
    valid_for: timedelta


@dataclass(frozen=True)
class Approval:
    proposal: Proposal
    name: str
    """Of the DisruptionApproval."""
    reason: str
    expires_at: datetime


async def propose(session: Session, word: str, policy_name: str, uid: str) -> Proposal:
    """Finds the pod and the policy that asks, and changes nothing."""
    kube, key = await session.kube(), Key(await session.namespace(), POD, _pod_name(word))
    policies = await _policies(kube, key.namespace, policy_name)
    pod = await _find_pod(session, key, uid)
    policy = _choose_policy(policies, pod, named=bool(policy_name))
    return Proposal(
        pod=key,
        uid=pod["metadata"]["uid"],
        node=dig(pod, "spec", "nodeName", default=""),
        policy=Key.of(policy),
        valid_for=_validity(policy),
        approver=await _own_name(kube),
    )


async def approve(session: Session, word: str, policy_name: str, reason: str, uid: str) -> Approval:
    proposal = await propose(session, word, policy_name, uid)
    spec = {
        "policy": proposal.policy.name,
        "podName": proposal.pod.name,
        "podUID": proposal.uid,
        "approver": proposal.approver,
    }
    spec |= {"reason": reason} if reason else {}
    created = (await _create(await session.kube(), proposal.pod, spec))["metadata"]
    expires_at = parse_time(created["creationTimestamp"]) + proposal.valid_for
    return Approval(proposal, created["name"], reason, expires_at)


async def find_policies(session: Session, namespace: str, policy_name: str) -> list[RuleSet]:
    found = []
    for policy in await _policies(await session.kube(), namespace, policy_name):
        try:
            found.append(RuleSet.of(policy))
        except msgspec.ValidationError as error:
            raise OarlockError(f"{object_title(Key.of(policy))} is malformed: {error}") from None
    return found


def approve_command(options: ClientOptions, policy: Key, pod: str, uid: str, reason: str) -> str:
    flags = ["-n", policy.namespace, "--policy", policy.name, "--uid", uid]
    return hints.oarlock(options, "approve", pod, *flags, *(["--reason", reason] if reason else []))


def revoke_command(options: ClientOptions, approval: Approval) -> str:
    namespace = approval.proposal.pod.namespace
    return hints.kubectl(options, "delete", "disruptionapproval", approval.name, "-n", namespace)


def _pod_name(word: str) -> str:
    kind, _, name = word.rpartition("/")
    if kind.lower() not in ("", "po", "pod", "pods") or not is_name(name):
        raise InvalidInput(f"{word[:80]!r} is not a pod's name: an approval is for one pod")
    return name


async def _policies(kube: Kube, namespace: str, name: str) -> list[Object]:
    """All, or those of this name. A role that is limited to the name is enough for that."""
    if name and not is_name(name):
        raise InvalidInput(f"--policy: {name[:80]!r} is not a policy's name")
    try:
        if name and namespace:
            found = list(filter(None, [await kube.get(Key(namespace, DISRUPTION_POLICY, name))]))
        else:
            listed = await kube.list(DISRUPTION_POLICY, namespace)
            found = [policy for policy in listed if name in ("", Key.of(policy).name)]
    except NotServed:
        raise DoesNotExist(
            "the cluster has no DisruptionPolicy: see the chart's value transition-rule.policyCrds"
        ) from None
    except Forbidden as error:
        raise AccessDenied(f"{error.message}; ask for the role oarlock-approver") from None
    if name and not found:
        raise DoesNotExist(f"there is no DisruptionPolicy {namespace and f'{namespace}/'}{name}")
    return [policy for policy in found if not is_terminating(policy)]


async def _find_pod(session: Session, key: Key, uid: str) -> Object:
    pod = await (await session.kube()).get(key)
    waiting = f"`{hints.oarlock(session.options, 'approve', '-n', key.namespace)}` lists who waits"
    if not pod:
        raise DoesNotExist(f"there is no {object_title(key)}: {waiting}")
    if uid not in ("", pod["metadata"]["uid"]):
        raise DoesNotExist(
            f"{object_title(key)} has the UID {pod['metadata']['uid']}, not {uid[:40]}, so it may "
            f"have been replaced: {waiting}"
        )
    return pod


def _choose_policy(policies: list[Object], pod: Object, *, named: bool) -> Object:
    asking = [each for each in policies if _approval_rule(each) and _selects(each, pod)]
    title = object_title(Key.of(pod))
    if len(asking) > 1:
        names = ", ".join(Key.of(each).name for each in asking)
        raise InvalidInput(
            f"several policies ask for approval of {title}: give --policy, one of {names}"
        )
    if asking:
        return asking[0]
    if named and policies:
        lack = "does not select it" if _approval_rule(policies[0]) else "has no approval rule"
        raise DoesNotExist(f"cannot approve {title}: {object_title(Key.of(policies[0]))} {lack}")
    raise DoesNotExist(f"no DisruptionPolicy asks for approval of {title}")


def _approval_rule(policy: Object) -> Object | None:
    rules = dig(policy, "spec", "rules", default=())
    return next((rule for rule in rules if "approval" in rule and not rule.get("disabled")), None)


def _selects(policy: Object, pod: Object) -> bool:
    try:
        return Selector.from_spec(policy["spec"]["selector"]).matches(labels(pod))
    except InvalidInput:  # the service, too, takes it to select nothing
        return False


def _validity(policy: Object) -> timedelta:
    try:
        return parse_duration(dig(_approval_rule(policy), "approval", "validFor"))
    except InvalidInput as error:
        title = object_title(Key.of(policy))
        raise OarlockError(
            f"{title} accepts no approval until its validFor is mended: {error}"
        ) from None


async def _own_name(kube: Kube) -> str:
    review = await kube.create(_WHO_AM_I | {"metadata": {}})
    return str(review["status"]["userInfo"]["username"])


async def _create(kube: Kube, pod: Key, spec: Object) -> Object:
    prefix = pod.name[:_LONGEST_PREFIX].rstrip(".-")
    approval = {
        "apiVersion": "oarlock.dev/v1alpha1",
        "kind": "DisruptionApproval",
        "metadata": {"namespace": pod.namespace, "generateName": f"{prefix}-"},
        "spec": spec,
    }
    try:
        return await kube.create(approval)
    except Forbidden as error:
        raise AccessDenied(f"{error.message}; ask for the role oarlock-approver") from None
    except Invalid as error:
        raise InvalidInput(error.message) from None
