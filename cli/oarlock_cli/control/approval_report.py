"""What `oarlock approve` prints."""

from oarlock.times import format_time
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.control import approvals
from oarlock_cli.output.page import BOLD, Page
from oarlock_cli.output.report import Report
from oarlock_cli.output.wording import object_title, short_duration


async def approve(session: Session, word: str, policy_name: str, reason: str, uid: str) -> Report:
    approval = await approvals.approve(session, word, policy_name, reason, uid)
    given, expires_at = approval.proposal, format_time(approval.expires_at)
    page = Page()
    page.line(f"Approved {object_title(given.pod)} for the DisruptionPolicy {given.policy.name}.")
    page.field("UID", given.uid).field("Approver", given.approver)
    page.field("Expires", f"{expires_at}, in {short_duration(given.valid_for)}")
    page.command("To revoke", approvals.revoke_command(session.options, approval))
    data = {
        "approval": approval.name,
        "namespace": given.pod.namespace,
        "pod": given.pod.name,
        "uid": given.uid,
        "policy": given.policy.name,
        "approver": given.approver,
        "reason": reason,
        "expiresAt": expires_at,
    }
    return Report(data, page)


async def list_waiting(session: Session, policy_name: str, everywhere: bool) -> Report:
    namespace = "" if everywhere else await session.namespace()
    page, waiting = Page(), []
    for policy in await approvals.find_policies(session, namespace, policy_name):
        key = policy.key
        for pod in policy.awaiting_approval:
            subject = f"Pod {key.namespace}/{pod.name}"
            page.blank().line((subject, BOLD), f" waits at the DisruptionPolicy {key.name}")
            command = approvals.approve_command(session.options, key, pod.name, pod.uid, "")
            page.command("To approve", command)
            names = {"namespace": key.namespace, "pod": pod.name, "uid": pod.uid}
            waiting.append(names | {"policy": key.name, "reason": pod.rejection.reason})
    if not waiting:
        page.line(
            f"No pod {f'of the namespace {namespace} ' if namespace else ''}waits for approval. "
            "A pod waits once its eviction has been tried, outside a freeze and inside any window."
        )
        if namespace:
            page.command("In all namespaces", hints.oarlock(session.options, "approve", "-A"))
    return Report({"waiting": waiting}, page)
