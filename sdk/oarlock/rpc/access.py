"""Who is calling, and what they may do. Kubernetes decides both."""

import asyncio
import contextlib
import hashlib
import time
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from typing import Any, TypeVar

import msgspec

from oarlock.errors import InvalidInput, NotServed, OarlockError
from oarlock.keys import NAMESPACE, POD, Key, Kind, Object
from oarlock.kube import Kube
from oarlock.v1.controller_pb2 import ReconcileResponse

T = TypeVar("T")

AUDIENCE = "oarlock"

_YES_SECONDS = 30.0
_NO_SECONDS = 2.0
_REMEMBERED = 4096
_LONGEST_NAME = 254
"""One over what a name may have, so that cutting a longer one never makes a real one."""


class Unauthenticated(OarlockError):
    """The call bears no token that Kubernetes accepts."""


class PermissionDenied(OarlockError):
    """The caller is known, and may not do this."""


class Caller:
    """Whoever reached a loopback or insecure server, and so may do anything."""

    name = "local"

    async def renewed(self, authorization: str | None) -> "Caller":
        """The caller of a long stream as it is known now, from its latest `authorization`."""
        return self

    async def may(self, verb: str, controller: str, namespace: str) -> bool:
        """`inspect`, `trigger` or `dispatch` on `controllers.oarlock.dev`. Empty means all."""
        return True

    async def may_read(self, kind: Kind, namespace: str) -> bool:
        """Whether the API server would let the caller list this kind. Empty means everywhere."""
        return True

    async def may_get(self, kind: Kind, namespace: str) -> bool:
        """Whether it could read an object of this kind whose name it knows."""
        return True

    async def may_get_named(self, key: Key) -> bool:
        """Like `may_get`, but a right to this one object is enough."""
        return await self.may_get(key.kind, key.namespace)

    async def may_know(self, kind: Kind, namespace: str) -> bool:
        """Like `may_read`, for what is remembered of keys, even of a kind that is not served."""
        return True

    async def may_see(self, key: str) -> bool:
        try:
            parsed = Key.parse(key)
        except InvalidInput:
            return await self.may_read(POD, "")
        return await self.may_know(parsed.kind, parsed.namespace)

    async def require(self, verb: str, controller: str, namespace: str) -> None:
        if not await self.may(verb, controller, namespace):
            what = f"the controller {controller}" if controller else "controllers"
            raise PermissionDenied(f"{self.name} may not {verb} {what} {_scope(namespace)}")

    async def require_read(self, kind: Kind, namespace: str) -> None:
        if not await self.may_read(kind, namespace):
            raise PermissionDenied(f"{self.name} may not list {kind} {_scope(namespace)}")

    async def require_key(self, key: Key) -> None:
        if not await self.may_know(key.kind, key.namespace):
            raise PermissionDenied(f"{self.name} may not list {key.kind} {_scope(key.namespace)}")

    async def require_gateway(self, controller: str) -> None:
        await self.require("dispatch", controller, "")

    async def hide_unreadable(self, response: ReconcileResponse) -> None:
        """Take out the actions and the attention items on kinds that the caller may not read."""
        for index in reversed(range(len(response.actions))):
            if not await self.may_see(response.actions[index].object):
                del response.actions[index]
        for index, item in reversed(list(enumerate(response.attention))):
            if item.object and not await self.may_see(item.object):
                del response.attention[index]


class _Reviewed(Caller):
    def __init__(self, reviewer: "Reviewer", user: Object, audience_bound: bool) -> None:
        self.name = user["username"]
        self._reviewer = reviewer
        rest = {name: user[name] for name in ("uid", "groups", "extra") if name in user}
        self._user = msgspec.json.encode({"user": self.name, **rest})
        self._audience_bound = audience_bound

    async def renewed(self, authorization: str | None) -> Caller:
        return await self._reviewer.authenticate(authorization)

    async def may(self, verb: str, controller: str, namespace: str) -> bool:
        return await self._may(verb, "oarlock.dev", "controllers", namespace, controller)

    async def may_read(self, kind: Kind, namespace: str) -> bool:
        try:
            return await self._may_on("list", kind, namespace)
        except NotServed:  # there is nothing to see
            return True

    async def may_get(self, kind: Kind, namespace: str) -> bool:
        with contextlib.suppress(NotServed):
            if await self._may_on("get", kind, namespace):
                return True
        return await self.may_read(kind, namespace)

    async def may_get_named(self, key: Key) -> bool:
        if await self.may_get(key.kind, key.namespace):
            return True
        resource = await self._reviewer.kube.discovery.resolve(key.kind)
        namespace = key.namespace if resource.namespaced else ""
        if key.kind == NAMESPACE:  # the API server counts it as inside itself
            namespace = key.name
        return await self._may("get", key.kind.group, resource.plural, namespace, key.name)

    async def may_know(self, kind: Kind, namespace: str) -> bool:
        try:
            return await self._may_on("list", kind, namespace)
        except NotServed:
            # RBAC's name for it is unknown: try the usual one, then access to the namespace's pods.
            usual = await self._may("list", kind.group, f"{kind.name.lower()}s", namespace)
            return usual or await self._may_on("list", POD, namespace)

    async def require_gateway(self, controller: str) -> None:
        if not self._audience_bound:
            raise PermissionDenied(f"a dispatch needs a token for the audience {AUDIENCE}")
        await super().require_gateway(controller)

    async def _may_on(self, verb: str, kind: Kind, namespace: str) -> bool:
        resource = await self._reviewer.kube.discovery.resolve(kind)
        scope = namespace if resource.namespaced else ""
        return await self._may(verb, kind.group, resource.plural, scope)

    async def _may(
        self, verb: str, group: str, resource: str, namespace: str, name: str = ""
    ) -> bool:
        """Asks about the cluster first, so that one answer serves a process in every namespace."""
        what = {"verb": verb, "group": group, "resource": resource, "name": name[:_LONGEST_NAME]}
        if await self._reviewer.allows(self._user, **what):
            return True
        return bool(namespace) and await self._reviewer.allows(
            self._user, **what, namespace=namespace[:_LONGEST_NAME]
        )


class Reviewer:
    """TokenReview and SubjectAccessReview, with answers remembered briefly."""

    def __init__(self, kube: Kube) -> None:
        self.kube = kube
        # Apart, so that a flood of bad tokens cannot push out the good ones.
        self._granted: dict[Hashable, tuple[float, Any]] = {}
        self._refused: dict[Hashable, tuple[float, Any]] = {}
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

    async def allows(self, user: bytes, **attributes: str) -> bool:
        """`user` is the JSON of a SubjectAccessReview's subject."""

        async def ask() -> bool:
            spec = msgspec.json.decode(user) | {"resourceAttributes": attributes}
            status = await self._review("authorization.k8s.io/v1", "SubjectAccessReview", spec)
            return bool(status.get("allowed"))

        return await self._remembered((user, *attributes.items()), ask)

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
        for answers in (self._granted, self._refused):
            until, answer = answers.get(question, (0, None))
            if time.monotonic() < until:
                return answer

        async def ask_once() -> T:
            try:
                answer = await ask()
            finally:
                del self._asking[question]
            answers = self._granted if answer else self._refused
            answers.pop(question, None)
            answers[question] = (
                time.monotonic() + (_YES_SECONDS if answer else _NO_SECONDS),
                answer,
            )
            if len(answers) > _REMEMBERED:
                del answers[next(iter(answers))]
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
