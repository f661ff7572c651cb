"""Who is calling, and what they may do. Kubernetes decides both."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from typing import Any, TypeVar

from oarlock.errors import InvalidInput, NotServed, OarlockError
from oarlock.keys import Key, Kind, Object
from oarlock.kube import Kube
from oarlock.v1.controller_pb2 import ReconcileResponse

T = TypeVar("T")

AUDIENCE = "oarlock"

_YES_SECONDS = 30.0
_NO_SECONDS = 2.0
_REMEMBERED = 4096


class Unauthenticated(OarlockError):
    """The call bears no token that Kubernetes accepts."""


class PermissionDenied(OarlockError):
    """The caller is known, and may not do this."""


class Caller:
    """Whoever reached a loopback or insecure server, and so may do anything."""

    name = "local"

    async def may(self, verb: str, controller: str, namespace: str) -> bool:
        """`inspect`, `trigger` or `dispatch` on `controllers.oarlock.dev`. Empty means all."""
        return True

    async def may_read(self, kind: Kind, namespace: str) -> bool:
        """Whether the API server would let the caller list this kind. Empty means everywhere."""
        return True

    async def may_see(self, key: str) -> bool:
        try:
            parsed = Key.parse(key)
        except InvalidInput:
            return await self.may("inspect", "", "")
        return await self.may_read(parsed.kind, parsed.namespace)

    async def require(self, verb: str, controller: str, namespace: str) -> None:
        if not await self.may(verb, controller, namespace):
            what = f"the controller {controller}" if controller else "controllers"
            raise PermissionDenied(f"{self.name} may not {verb} {what} {_scope(namespace)}")

    async def require_read(self, kind: Kind, namespace: str) -> None:
        if not await self.may_read(kind, namespace):
            raise PermissionDenied(f"{self.name} may not list {kind} {_scope(namespace)}")

    async def require_gateway(self, controller: str) -> None:
        await self.require("dispatch", controller, "")

    async def hide_unreadable(self, response: ReconcileResponse) -> None:
        """Take out the actions on kinds that the caller may not read."""
        for index in reversed(range(len(response.actions))):
            if not await self.may_see(response.actions[index].object):
                del response.actions[index]


class _Reviewed(Caller):
    def __init__(self, reviewer: "Reviewer", user: Object, audience_bound: bool) -> None:
        self.name = user["username"]
        self._reviewer = reviewer
        self._user = user
        self._audience_bound = audience_bound

    async def may(self, verb: str, controller: str, namespace: str) -> bool:
        return await self._reviewer.allows(
            self._user,
            verb=verb,
            group="oarlock.dev",
            resource="controllers",
            name=controller,
            namespace=namespace,
        )

    async def may_read(self, kind: Kind, namespace: str) -> bool:
        try:
            resource = await self._reviewer.kube.discovery.resolve(kind)
        except NotServed:  # there is nothing to see
            return True
        return await self._reviewer.allows(
            self._user,
            verb="list",
            group=kind.group,
            resource=resource.plural,
            namespace=namespace if resource.namespaced else "",
        )

    async def require_gateway(self, controller: str) -> None:
        if not self._audience_bound:
            raise PermissionDenied(f"a dispatch needs a token for the audience {AUDIENCE}")
        await super().require_gateway(controller)


class Reviewer:
    """TokenReview and SubjectAccessReview, with answers remembered briefly."""

    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        self._answers: dict[Hashable, tuple[float, Any]] = {}
        self._asking: dict[Hashable, asyncio.Task[Any]] = {}

    async def authenticate(self, authorization: str | None) -> Caller:
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthenticated("send a Kubernetes token as `authorization: Bearer TOKEN`")
        digest = hashlib.sha256(token.encode()).digest()
        caller = await self._remembered(digest, lambda: self._review_token(token.strip()))
        if not caller:
            raise Unauthenticated("the token is invalid, expired or meant for another audience")
        return caller

    async def allows(self, user: Object, **attributes: str) -> bool:
        spec = {
            "user": user["username"],
            **{name: user[name] for name in ("uid", "groups", "extra") if name in user},
            "resourceAttributes": attributes,
        }

        async def ask() -> bool:
            status = await self._review("authorization.k8s.io/v1", "SubjectAccessReview", spec)
            return bool(status.get("allowed"))

        return await self._remembered(repr(spec), ask)

    async def _review_token(self, token: str) -> Caller | None:
        # With no audience the API server assumes its own, whatever that is on this cluster.
        for audiences in ([AUDIENCE], []):
            spec = {"token": token, "audiences": audiences}
            status = await self._review("authentication.k8s.io/v1", "TokenReview", spec)
            if status.get("authenticated") and set(audiences) <= set(status.get("audiences", ())):
                return _Reviewed(self, status["user"], audience_bound=bool(audiences))
        return None

    async def _review(self, api_version: str, kind: str, spec: Object) -> Object:
        review = {"apiVersion": api_version, "kind": kind, "metadata": {}, "spec": spec}
        status: Object = (await self.kube.create(review, seconds=10))["status"]
        return status

    async def _remembered(self, question: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        answer: T
        until, answer = self._answers.get(question, (0, None))
        if time.monotonic() < until:
            return answer

        async def ask_once() -> T:
            try:
                answer = await ask()
            finally:
                del self._asking[question]
            self._answers.pop(question, None)
            lifetime = _YES_SECONDS if answer else _NO_SECONDS
            self._answers[question] = (time.monotonic() + lifetime, answer)
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
            return answer

        if question not in self._asking:
            self._asking[question] = asyncio.create_task(ask_once())
        answer = await asyncio.shield(self._asking[question])
        return answer


LOCAL = Caller()
CALLER: ContextVar[Caller] = ContextVar("caller", default=LOCAL)


def current_caller() -> Caller:
    """Who made the gRPC call in hand."""
    return CALLER.get()


def _scope(namespace: str) -> str:
    return f"in the namespace {namespace}" if namespace else "across the cluster"
