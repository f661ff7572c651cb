"""Has the observer try dead letters again."""

from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.options import ClientOptions


async def replay(session: Session, receiver: str, record_id: str) -> pb.ReplayDeadLettersResponse:
    """No `receiver` means all of them, and so does no `record_id`."""
    namespace = session.options.namespace or ""
    request = pb.ReplayDeadLettersRequest(namespace=namespace, receiver=receiver, id=record_id)
    return await session.ask_service("observer", request, pb.ReplayDeadLettersResponse)


def replay_command(options: ClientOptions, receiver: str, record_id: str = "") -> str:
    words = ["receivers", receiver, "--replay"] if receiver else ["receivers", "--replay"]
    if record_id:
        words += ["--id", record_id]
    return hints.oarlock(options, *words, *hints.namespace_flag(options.namespace))
