"""What one reconcile sees of a Route, its targets and its children."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from oarlock.children.ownership import is_controlled_by
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import controller_of, is_terminating
from oarlock_revision.model.names import Child
from oarlock_revision.model.route.options import GatewayName

ByName = Mapping[str, Object]


@dataclass(frozen=True)
class GatewayView:
    """What is seen of Gateway API, for a Route that is to be published."""

    name: GatewayName
    gateway: Object | None = None
    http_routes: ByName = field(default_factory=dict)
    """The Route's own, and whatever else bears the name of one of its hosts."""
    is_served: bool = True
    gateway_error: str = ""
    """Why the Gateway could not be read."""
    http_routes_error: str = ""
    """Why those could not be read. Some may exist all the same."""

    @property
    def error(self) -> str:
        return self.http_routes_error or self.gateway_error

    @property
    def has_no_gateway(self) -> bool:
        return not (self.gateway or self.gateway_error)


@dataclass(frozen=True)
class RouteView:
    """An object that is absent has no entry, and neither has a target that is being deleted."""

    route: Object
    configurations: ByName = field(default_factory=dict)
    revisions: ByName = field(default_factory=dict)
    expected_revisions: frozenset[str] = frozenset()
    """Absent ones that a Configuration may be about to make."""
    services: ByName = field(default_factory=dict)
    """The Route's own core Services, and whatever else bears the name of one of its hosts."""
    slices: Mapping[str, Sequence[Object]] = field(default_factory=dict)
    """EndpointSlices, by the name of their Service."""
    public: GatewayView | None = None

    @property
    def name(self) -> str:
        name: str = self.route["metadata"]["name"]
        return name

    @property
    def http_routes(self) -> ByName:
        return self.public.http_routes if self.public else {}

    def owned(self, found: ByName) -> dict[str, Object]:
        """Those of `services` or `http_routes` that are the Route's, and not being deleted."""
        uid = self.route["metadata"]["uid"]
        mine = {name: obj for name, obj in found.items() if is_controlled_by(obj, uid)}
        return {name: obj for name, obj in mine.items() if not is_terminating(obj)}

    def in_the_way(self, found: ByName) -> dict[str, Object]:
        """The rest, whose names cannot be used."""
        owned = self.owned(found)
        return {name: obj for name, obj in found.items() if name not in owned}

    def can_publish(self, host: str) -> bool:
        """Whether the host may have an HTTPRoute now. Its Service's name settles any clash."""
        if not (self.public and self.public.is_served) or self.public.http_routes_error:
            return False
        return host not in self.in_the_way(self.services) | self.in_the_way(self.http_routes)

    def pods_of(self, revision: str, *, ready: bool) -> set[str]:
        """Those in the Revision's own slices: the ready ones, or all."""
        return _pods(self.slices.get(Child.SERVICE.name_for(revision), ()), ready)

    def pods_behind(self, host: str, *, ready: bool) -> set[str]:
        """Those in the slices of the host's Service. A deleted Service's outlive it a moment."""
        owners = (None, dig(self.services.get(host), "metadata", "uid"))
        slices = self.slices.get(host, ())
        return _pods((one for one in slices if dig(controller_of(one), "uid") in owners), ready)


def _pods(slices: Iterable[Object], only_ready: bool) -> set[str]:
    """A pod may be in several slices, as with two IP families."""
    return {
        dig(endpoint, "targetRef", "name") or ",".join(endpoint["addresses"])
        for one in slices
        for endpoint in one.get("endpoints") or ()
        if not only_ready or dig(endpoint, "conditions", "ready", default=True)
    }
