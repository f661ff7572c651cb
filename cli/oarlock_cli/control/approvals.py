"""Approves a pod's disruption, and lists the pods that wait for that.

It asks only the API server, as the caller, and needs no more than the role `oarlock-approver`.
"""

from collections.abc import Iterator
from datetime import timedelta

from oarlock.errors import InvalidInput, NotServed, OarlockError
from oarlock.fields import dig
from oarlock.keys import POD, Key, Kind, Object, is_name
from oarlock.kube import Forbidden, Invalid, Kube
from oarlock.objects import is_terminating, labels
from oarlock.selectors import Selector
from oarlock.times import format_time, parse_duration, parse_time
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.output.page import BOLD, Page
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import object_title, short_duration

_POLICY = Kind("DisruptionPolicy", "oarlock.dev", "v1alpha1")
_WHO_AM_I = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
_LONGEST_PREFIX = 57
"""Of a generated name, before its dash and its five random characters."""


async def approve(session: Session, word: str, policy_name: str, reason: str, uid: str) -> Report:
    kube, key = await session.kube(), Key(await session.namespace(), POD, _pod_name(word))
    policies = await _policies(kube, key.namespace, policy_name)
    pod = await _find_pod(session, key, uid)
    policy = _choose_policy(policies, pod, named=bool(policy_name))
    valid_for = _validity(policy)
    spec = {
        "policy": Key.of(policy).name,
        "podName": key.name,
        "podUID": pod["metadata"]["uid"],
        "approver": await _own_name(kube),
    }
    created = await _create(kube, key, spec | ({"reason": reason} if reason else {}))

    name = created["metadata"]["name"]
    expires_at = format_time(parse_time(created["metadata"]["creationTimestamp"]) + valid_for)
    page = Page().line(f"Approved {object_title(key)} for the DisruptionPolicy {spec['policy']}.")
    page.field("UID", spec["podUID"]).field("Approver", spec["approver"])
    page.field("Expires", f"{expires_at}, in {short_duration(valid_for)}")
    revoke = ("delete", "disruptionapproval", name, "-n", key.namespace)
    page.command("To revoke", hints.kubectl(session.options, *revoke))
    data = {
        "approval": name,
        "namespace": key.namespace,
        "pod": key.name,
        "uid": spec["podUID"],
        "policy": spec["policy"],
        "approver": spec["approver"],
        "reason": reason,
        "expiresAt": expires_at,
    }
    return Report(data, page)


async def list_waiting(session: Session, policy_name: str, everywhere: bool) -> Report:
    namespace = "" if everywhere else await session.namespace()
    policies = await _policies(await session.kube(), namespace, policy_name)
    waiting = [pod for policy in policies for pod in _waiting_at(policy)]
    page = Page()
    for pod in waiting:
        subject = f"Pod {pod['namespace']}/{pod['pod']}"
        page.blank().line((subject, BOLD), f" waits at the DisruptionPolicy {pod['policy']}")
        flags = ("-n", pod["namespace"], "--policy", pod["policy"], "--uid", pod["uid"])
        page.command("To approve", hints.oarlock(session.options, "approve", pod["pod"], *flags))
    if not waiting:
        page.line(
            f"No pod {f'of the namespace {namespace} ' if namespace else ''}waits for approval. "
            "A pod waits once its eviction has been tried, outside a freeze and inside any window."
        )
        if namespace:
            page.command("In all namespaces", hints.oarlock(session.options, "approve", "-A"))
    return Report({"waiting": waiting}, page)


def _waiting_at(policy: Object) -> Iterator[dict[str, str]]:
    rule, key = _approval_rule(policy), Key.of(policy)
    for detail in dig(policy, "status", "details", default=()):
        for rejection in detail.get("rejectInfo") or ():
            if rule and rejection.get("ruleName") == rule["name"]:
                pod = {"namespace": key.namespace, "pod": detail["name"], "uid": detail["uid"]}
                yield pod | {"policy": key.name, "reason": rejection.get("reason", "")}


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
            found = list(filter(None, [await kube.get(Key(namespace, _POLICY, name))]))
        else:
            found = [p for p in await kube.list(_POLICY, namespace) if name in ("", Key.of(p).name)]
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
