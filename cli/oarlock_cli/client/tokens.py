"""The Kubernetes token that a call to one of Oarlock's servers carries."""

import contextlib
import json
from datetime import datetime, timedelta
from typing import NamedTuple

from oarlock import times
from oarlock.kube import Forbidden, Kube, NotFound
from oarlock.rpc.access import AUDIENCE
from oarlock_cli.errors import AccessDenied

_VIEWER, _OPERATOR = "oarlock-viewer", "oarlock-operator"
_TOKEN_SECONDS = 3600


class _Token(NamedTuple):
    text: str
    renew_at: datetime
    """By the wall clock, which runs on while a laptop sleeps."""


class Tokens:
    """Oarlock takes only tokens, so a user who has none gets a ServiceAccount's."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._borrowed: dict[bool, _Token] = {}
        """By whether they are for calls that write."""

    async def authorization(self, kube: Kube, *, writes: bool) -> str:
        credentials = kube.transport.credentials
        own = credentials.authorization or ""
        # When the user impersonates another, their own token would bring too many rights.
        if own.lower().startswith("bearer ") and not credentials.impersonation:
            return own
        token = self._borrowed.get(writes)
        if not token or times.now() >= token.renew_at:
            accounts = [_OPERATOR] if writes else [_VIEWER, _OPERATOR]
            token = self._borrowed[writes] = await self._request(kube, accounts)
        return f"Bearer {token.text}"

    def forget(self) -> None:
        self._borrowed.clear()

    async def _request(self, kube: Kube, accounts: list[str]) -> _Token:
        """For the first of these ServiceAccounts that the user may have one for."""
        spec = {"audiences": [AUDIENCE], "expirationSeconds": _TOKEN_SECONDS}
        for account in accounts:
            with contextlib.suppress(Forbidden, NotFound):
                answer = await kube.transport.request(
                    "POST",
                    f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{account}/token",
                    body=json.dumps({"spec": spec}).encode(),
                    headers={"Content-Type": "application/json"},
                )
                granted = json.loads(answer)
                # The API server may grant less time than was asked for.
                lifetime = timedelta(seconds=granted["spec"]["expirationSeconds"])
                return _Token(granted["status"]["token"], times.now() + lifetime / 2)
        raise AccessDenied(
            "your kubeconfig has no token for the user that it acts as, and none could be made for "
            f"the ServiceAccount {accounts[0]}: ask for `create` on its serviceaccounts/token in "
            f"{self._namespace}"
        )
