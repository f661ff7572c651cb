"""Plans as the command holds them, written by hand."""

from oarlock_cli.plan import facts
from oarlock_cli.plan.checking.dry_run import Action

WEB = "shop/Deployment.apps/web"


def obj(**fields):
    return {"metadata": {}, **fields}


def given(key=WEB, action=Action.CREATE, **fields):
    return facts.Input(key, "app.yaml", 1, 1, action, **fields)


def step(number=1, controller="revision", *, after=None, woken_by="", key=WEB, **fields):
    """`after` is the step that causes it. With none, the first input does."""
    cause = facts.Cause(None if after else 0, after, woken_by)
    return facts.Step(number, cause, controller, key, **fields)


def create(key, reason="", **content):
    return facts.Write("create", key, reason=reason, after=obj(**content))


def patch(key, before, after, **fields):
    return facts.Write("patch", key, before=obj(**before), after=obj(**after), **fields)


def refusal(key=WEB, field="spec.image", message="it is malformed"):
    return facts.Remark("refusal", key, message, field)
