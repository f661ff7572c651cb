"""The report of the boosts that the user means."""

from oarlock_cli.client.session import Session
from oarlock_cli.explain.boosts.drawing import draw
from oarlock_cli.facts import boosts
from oarlock_cli.output.report import Report, as_json


async def report(session: Session, name: str, *, all_namespaces: bool) -> Report:
    namespace = "" if all_namespaces else await session.namespace()
    found = await boosts.gather(session, namespace, name, may_widen=not session.options.namespace)
    page = draw(found.listed, found.namespace, session.options, in_full=bool(name))
    return Report(as_json(found.listed), page)
