"""Which CPU boost applied to a pod and by how much, or why none did."""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from oarlock.errors import OarlockError
from oarlock.keys import POD, Key
from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.client.remedies import describe_with_remedy
from oarlock_cli.client.session import Session
from oarlock_cli.output.wording import ago

CONTROLLER = "cpu-boost"


@dataclass(frozen=True)
class PodBoost:
    answer: pb.ExplainPodResponse
    error: str = ""
    """Why cpu-boost could not be asked."""


class Detail(NamedTuple):
    label: str
    """Empty if it goes on from the one before."""
    text: str
    warns: bool = False


async def read(session: Session, key: Key, controllers: Container[str] | None) -> PodBoost | None:
    """None for what is no pod, and without cpu-boost. `controllers` is None if they are unknown."""
    if key.kind != POD or (controllers is not None and CONTROLLER not in controllers):
        return None
    request = pb.ExplainPodRequest(namespace=key.namespace, pod=key.name)
    try:
        return PodBoost(await session.ask_service(CONTROLLER, request, pb.ExplainPodResponse))
    except OarlockError as error:
        if controllers is None:  # it may not be installed
            return None
        return PodBoost(pb.ExplainPodResponse(), describe_with_remedy(error))


def headline(answer: pb.ExplainPodResponse) -> str:
    title = f"{answer.boost_kind} {answer.boost_name}"
    return {
        pb.BOOST_OUTCOME_BOOSTED: f"boosted by {title}",
        pb.BOOST_OUTCOME_CONTROL: f"none, in the control group of {title}",
        pb.BOOST_OUTCOME_SKIPPED: f"skipped by {title}",
    }.get(answer.outcome, "none")


def details(answer: pb.ExplainPodResponse) -> list[Detail]:
    because = f"{answer.message} ({answer.reason})"
    match answer.outcome:
        case pb.BOOST_OUTCOME_BOOSTED:
            capped = [Detail("Capped", because, warns=True)] if answer.message else []
            return [*_containers("Raised", answer), *capped, Detail("State", _state(answer))]
        case pb.BOOST_OUTCOME_CONTROL:
            return _containers("Withheld", answer)
        case pb.BOOST_OUTCOME_SKIPPED:
            return [Detail("Because", because, warns=True)]
    return [Detail("Because", answer.message)]


def _containers(label: str, answer: pb.ExplainPodResponse) -> list[Detail]:
    return [
        Detail("" if number else label, f"{container.name}: {_raises(container)}")
        for number, container in enumerate(answer.containers)
    ]


def _raises(container: pb.ContainerBoost) -> str:
    changes = [
        f"{side} from {own or 'none'} to {boosted or 'none'}"
        for side, own, boosted in (
            ("request", container.request, container.boosted_request),
            ("limit", container.limit, container.boosted_limit),
        )
        if own != boosted
    ]
    return ", ".join(changes) or "nothing"


def _state(answer: pb.ExplainPodResponse) -> str:
    if not answer.HasField("revert_time"):
        return "still boosted" if answer.active else "no longer boosted"
    reverted = f"reverted {ago(answer.revert_time)}"
    return f"{reverted}, and boosted again after a restart" if answer.active else reverted
