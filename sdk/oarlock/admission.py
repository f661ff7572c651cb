"""What a webhook's author sees: a review comes in, a verdict goes out."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from oarlock.keys import Kind, Object


@dataclass(frozen=True)
class Review:
    """One request that the API server asks about."""

    operation: str
    """CREATE, UPDATE, DELETE or CONNECT."""
    kind: Kind
    namespace: str
    name: str
    """Empty for an object that is still to get its generated name."""
    subresource: str = ""
    object: Object | None = None
    old_object: Object | None = None
    options: Object | None = None
    user: str = ""
    groups: Sequence[str] = ()
    dry_run: bool = False
    paused: str = ""
    """Why the controller, the namespace or the object is paused. A patch is then dropped."""


@dataclass(frozen=True)
class Allow:
    """Let the request through, changed or not."""

    patch: Sequence[Object] = ()
    """JSON Patch operations."""
    warnings: Sequence[str] = ()
    reason: str = ""
    """Why it patches, for the write log."""


@dataclass(frozen=True)
class Deny:
    """Refuse the request."""

    message: str
    code: int = 403
    reason: str = "Forbidden"
    causes: Sequence[tuple[str, str]] = ()
    """Each a field and what is wrong with it."""
    warnings: Sequence[str] = ()

    @classmethod
    def invalid(cls, causes: Sequence[tuple[str, str]], warnings: Sequence[str] = ()) -> "Deny":
        """Refuse an object, naming every faulty field at once."""
        message = "; ".join(f"{field}: {problem}" for field, problem in causes)
        return cls(message, 422, "Invalid", causes, warnings)


Verdict = Allow | Deny


@dataclass(frozen=True)
class Webhook:
    """A handler and its path.

    The handler is not called while the service only observes, nor outside its `namespaces`.
    """

    path: str
    handle: Callable[[Review], Awaitable[Verdict]]
    on_error: Verdict | None = None
    """The verdict if the handler raises. None leaves it to the webhook's `failurePolicy`."""


def pointer(*segments: str | int) -> str:
    """The `path` of a JSON Patch operation."""
    return "".join("/" + str(s).replace("~", "~0").replace("/", "~1") for s in segments)
