"""The class that a controller's author writes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, Generic, TypeVar, cast, get_args

from typing_extensions import deprecated

from oarlock.admission import Webhook
from oarlock.attention import Attention
from oarlock.compat.members import call_renamed_hook, forward_renamed_hook
from oarlock.context import Context
from oarlock.host.tracing import VERSION
from oarlock.keys import Kind
from oarlock.resources import Resource
from oarlock.roots import Reads, Root
from oarlock.rpc.handlers import Api
from oarlock.service import Service
from oarlock.settings import ServiceSettings

S = TypeVar("S", bound=ServiceSettings)


@dataclass(frozen=True)
class Done:
    """A reconcile has converged, or gone as far as it can for now."""

    summary: str = ""
    """One line for a person. Empty means a count of the actions."""
    requeue_after: timedelta | None = None
    """Run again after this long, even if nothing changes."""
    converged: bool = False
    """A run that saw this one's writes would have nothing to do, so they need not cause one."""


class Controller(ABC, Generic[S]):
    """Set `name`, `main_kind` and `roots`, and write `reconcile`. The rest is optional."""

    name: ClassVar[str]
    main_kind: ClassVar[Kind]
    """The kind that the key `namespace/name` stands for."""
    resources: ClassVar[Sequence[type[Resource]]] = ()
    """The typed kinds whose CRDs it brings. The sandbox installs them."""
    version: ClassVar[str] = VERSION
    settings_type: ClassVar[type[ServiceSettings]] = ServiceSettings
    """By default, the class in `Controller[...]`."""
    reporter: ClassVar[str] = ""
    """The name on its Events. Empty means `name`."""
    retry_limit: ClassVar[int] = 0
    """Retries after which a key rests until its next change. 0 means no limit."""

    # An instance may assign these at any time; gateways notice, and queue every key.
    roots: Sequence[Root] = ()
    plan_roots: Sequence[Root] = ()
    """Roots for plans alone. Nothing watches them: only an object that a plan changes is a key."""
    reads: Sequence[Reads] = ()
    field_managers: Sequence[str] = ()
    """Managers whose `managedFields` it needs in cached objects. Its own is `oarlock-NAME`."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.settings = cast(S, service.settings)

    @abstractmethod
    async def reconcile(self, ctx: Context) -> Done | None:
        """Converge `ctx.key`, reading and writing only through `ctx`.

        Raise Terminal if only a change can help. Any other error means retry with back-off.
        """

    async def explain(self, ctx: Context) -> str:
        """The key's state for Status: one line, or `Lines`. By default, a dry run's summary."""
        done = await self.reconcile(ctx)
        return (done and done.summary) or ctx.summary()

    async def start(self) -> None:
        """Runs once, before anything is served. An OarlockError stops the process with one line."""

    async def stop(self) -> None:
        """Runs once, after calls have drained and `service.tasks` have ended."""

    async def cleanup(self, ctx: Context) -> None:
        """Undo what must not outlive the service, such as a finalizer.

        `oarlock cleanup` calls it for every key of the roots, after `start`, and more than once.
        """

    async def conflicting_controller(self) -> str:
        """Why another controller seems to do this job. While there is a reason, it only observes.

        Asked before the first reconcile, and every ten seconds after.
        """
        return ""

    def not_ready(self) -> str:
        """Why the replica cannot work yet. Mirrors that have not loaded count without this."""
        return ""

    async def details(self) -> Mapping[str, str]:
        """Facts for Status."""
        return {}

    async def needs_attention(self) -> Sequence[Attention]:
        """What is wrong in this replica, for `oarlock status`. For a key, use `ctx.report`."""
        return ()

    def webhooks(self) -> Sequence[Webhook]:
        """Admission webhooks to serve."""
        return ()

    def apis(self) -> Sequence[Api]:
        """Further gRPC services to serve."""
        return ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        forward_renamed_hook(cls, "rival", "conflicting_controller")
        if "settings_type" not in vars(cls):
            for named in (
                a for base in vars(cls).get("__orig_bases__", ()) for a in get_args(base)
            ):
                if isinstance(named, type) and issubclass(named, cls.settings_type):
                    cls.settings_type = named

    # For controllers that were written against an earlier release

    @deprecated("rival() is now conflicting_controller()")
    async def rival(self) -> str:
        reason: str = await call_renamed_hook(self, "conflicting_controller")
        return reason

    def may_read(self, kind: Kind) -> bool:
        """Deprecated. False leaves it to `reconcile` to pass its object's pause to `ctx.pause`."""
        return True
