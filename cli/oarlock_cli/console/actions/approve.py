"""Approves one pod's disruption. The address holds its UID, so a namesake is never approved."""

from oarlock_cli.console.visit import View, Visit
from oarlock_cli.control import approvals
from oarlock_cli.facts.kept_answers import KeptAnswers


async def confirm(visit: Visit) -> View:
    pod, policy, uid = _named(visit)
    proposal = await approvals.propose(visit.session, pod, policy, uid)
    reason = visit.text("reason")
    command = approvals.approve_command(
        visit.session.options, proposal.policy, proposal.pod.name, uid, reason
    )
    values = {"proposal": proposal, "reason": reason, "command": command}
    return View("drains/approve.html", f"Approve {proposal.pod.name}", values)


async def perform(visit: Visit) -> View:
    pod, policy, uid = _named(visit)
    approval = await approvals.approve(visit.session, pod, policy, visit.text("reason"), uid)
    visit.store.get(KeptAnswers).forget()
    revoke = approvals.revoke_command(visit.session.options, approval)
    return View("drains/approved.html", f"Approved {pod}", {"approval": approval, "revoke": revoke})


def _named(visit: Visit) -> tuple[str, str, str]:
    """The pod, the policy and the pod's UID."""
    visit.required("namespace")
    return visit.required("pod"), visit.text("policy"), visit.required("uid")
