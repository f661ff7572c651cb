"""The observer's receivers: how their deliveries go, and what they have refused."""

from dataclasses import dataclass

from oarlock.errors import suggestion
from oarlock.v1 import observer_pb2 as pb
from oarlock.v1.controller_pb2 import StatusRequest, StatusResponse
from oarlock_cli.client.session import Session
from oarlock_cli.errors import AccessDenied, DoesNotExist

_COUNTS = ("backlog", "delivered", "dead_letters", "held", "pruned")
_LETTERS_IN_A_PAGE = 10


@dataclass(frozen=True)
class Receiver:
    name: str
    state: str = ""
    last_error: str = ""
    backlog: int = 0
    delivered: int = 0
    dead_letters: int = 0
    held: int = 0
    pruned: int = 0


async def read_receivers(session: Session) -> list[Receiver]:
    status = await session.ask_service("observer", StatusRequest(), StatusResponse)
    if not status.details:
        raise AccessDenied("receivers serve all namespaces: ask for the role oarlock-viewer in all")
    details: dict[str, dict[str, str]] = {}
    for key, value in sorted(status.details.items()):
        if key.startswith("receiver."):
            name, _, fact = key.removeprefix("receiver.").rpartition(".")
            details.setdefault(name, {})[fact] = value
    return [
        Receiver(
            name,
            facts.get("state", ""),
            facts.get("last_error", ""),
            **{fact: int(facts.get(fact, 0)) for fact in _COUNTS},
        )
        for name, facts in details.items()
    ]


async def read_receiver(session: Session, name: str) -> Receiver:
    receivers = {each.name: each for each in await read_receivers(session)}
    if name not in receivers:
        known = suggestion(name, receivers) or f": it has {', '.join(receivers) or 'none'}"
        raise DoesNotExist(f"the observer has no receiver {name[:80]!r}{known}")
    return receivers[name]


async def read_dead_letters(
    session: Session, receiver: str, page_token: str = ""
) -> pb.ListDeadLettersResponse:
    """The oldest first. No `receiver` means all."""
    request = pb.ListDeadLettersRequest(
        namespace=session.options.namespace or "",
        receiver=receiver,
        page_size=_LETTERS_IN_A_PAGE,
        page_token=page_token,
        include=["change", "write"],
    )
    return await session.ask_service("observer", request, pb.ListDeadLettersResponse)
