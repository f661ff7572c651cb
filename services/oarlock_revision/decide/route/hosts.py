"""Where each of a Route's hosts should lead, where it does lead, and who would gain by a move."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from oarlock.fields import dig
from oarlock_revision.model.names import Child, pod_selector
from oarlock_revision.model.route.options import host_name
from oarlock_revision.model.route.view import RouteView
from oarlock_revision.model.route_record import Routing


@dataclass(frozen=True)
class Host:
    name: str
    """Of its core Service and its HTTPRoute."""
    tag: str
    selected: str
    """The Revision that its Service selects."""
    shares: Mapping[str, int]
    """The percent that its HTTPRoute gives each Revision. None is 0."""


def shares_of(routing: Routing) -> dict[str, int]:
    """By Revision, in the spec's order, without those at 0."""
    shares: Counter[str] = Counter()
    for target in routing:
        shares[target.revision] += target.percent
    return dict(+shares)


def hosts_of(routing: Routing, view: RouteView) -> list[Host]:
    """Without those whose Service's name is taken."""
    hosts = [
        Host(host_name(view.route, t.tag), t.tag, t.revision, {t.revision: 100})
        for t in routing
        if t.tag
    ]
    if shares := shares_of(routing):
        present = selected_by(view.name, view)
        largest = max(shares, key=lambda name: (shares[name], name == present))
        hosts.insert(0, Host(view.name, "", largest, shares))
    taken = view.in_the_way(view.services)
    return [host for host in hosts if host.name not in taken]


def without_split(routing: Routing, view: RouteView) -> Routing:
    """All to one Revision: the present one if it has a share, else the one with the largest."""
    shares = shares_of(routing)
    if len(shares) < 2:
        return routing
    present = selected_by(view.name, view)
    chosen = max(shares, key=lambda name: (name == present, shares[name]))
    first = next(t for t in routing if t.revision == chosen and t.percent)
    return tuple(replace(t, percent=100 if t is first else 0) for t in routing)


def selected_by(host: str, view: RouteView) -> str:
    """Empty if there is no such Service, or it does not select exactly a known Revision's pods."""
    selector = dig(view.owned(view.services).get(host), "spec", "selector")
    return next((name for name, obj in view.revisions.items() if pod_selector(obj) == selector), "")


def gaining(hosts: list[Host], view: RouteView) -> list[str]:
    """The Revisions that would get more of some host's requests than they do now.

    It goes by the children, and not by the status, which lags while a move is under way.
    """
    gains = []
    for host in hosts:
        present = selected_by(host.name, view)
        if present != host.selected:
            gains.append(host.selected)
        if view.can_publish(host.name):
            weights = _weights(host.name, view) or {Child.SERVICE.name_for(present): 100}
            for name, percent in host.shares.items():
                if percent > weights.get(Child.SERVICE.name_for(name), 0):
                    gains.append(name)
    return list(dict.fromkeys(gains))


def _weights(host: str, view: RouteView) -> dict[str, int]:
    """By the name of the backend."""
    rules = dig(view.http_routes.get(host), "spec", "rules", default=())
    backends = (backend for rule in rules for backend in rule.get("backendRefs") or ())
    return {backend["name"]: backend.get("weight", 1) for backend in backends}
