"""The registry logins that a Revision's pods would have."""

import asyncio
import base64
import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock import Key, Object
from oarlock.fields import dig
from oarlock.keys import SECRET, is_name
from oarlock.kube import Kube
from oarlock_revision.images import Image, canonical_registry
from oarlock_revision.names import SERVICE_ACCOUNT


class _Entry(msgspec.Struct):
    username: str = ""
    password: str = ""
    auth: str = ""


class _DockerConfig(msgspec.Struct):
    auths: dict[str, _Entry]


@dataclass(frozen=True)
class Login:
    scope: str
    """A registry, perhaps with `*` for a label of its name, and perhaps a path."""
    authorization: str = field(repr=False)

    def fits(self, image: Image) -> bool:
        """By the kubelet's rules."""
        host, _, path = self.scope.partition("/")
        (pattern, _, port), (name, _, wanted) = host.partition(":"), image.registry.partition(":")
        globs, labels = pattern.split("."), name.split(".")
        alike = len(globs) == len(labels) and all(map(fnmatch.fnmatchcase, labels, globs))
        same_host = host == image.registry or (alike and port == wanted)
        return same_host and image.repository.startswith(path)


@dataclass(frozen=True)
class Keyring:
    logins: Sequence[Login] = ()
    problems: Sequence[str] = ()
    """With the pull secrets. As for a pod, they matter only if the registry wants a login."""

    def logins_for(self, image: Image) -> list[Login]:
        """The most specific first."""
        fitting = (login for login in self.logins if login.fits(image))
        return sorted(fitting, key=lambda login: ("*" in login.scope, -len(login.scope)))


async def read_keyring(kube: Kube, namespace: str, pod: Object) -> Keyring:
    """From the pod's pull secrets and its ServiceAccount's, all in the pod's own namespace."""
    account_name = pod.get("serviceAccountName") or "default"
    account = await kube.get(Key(namespace, SERVICE_ACCOUNT, account_name)) or {}
    references = (*pod.get("imagePullSecrets", ()), *account.get("imagePullSecrets", ()))
    names = list(dict.fromkeys(filter(is_name, (ref.get("name", "") for ref in references))))
    secrets = await asyncio.gather(*(kube.get(Key(namespace, SECRET, name)) for name in names))
    return keyring_of(dict(zip(names, secrets, strict=True)))


def keyring_of(secrets: dict[str, Object | None]) -> Keyring:
    logins, problems = [], []
    for name, secret in secrets.items():
        if not secret:
            problems.append(f"the pull secret {name} does not exist")
            continue
        try:
            logins += [_login(address, entry) for address, entry in _entries(secret).items()]
        except (ValueError, msgspec.DecodeError):  # their text could quote the secret
            problems.append(f"the pull secret {name} is not a valid Docker configuration")
    return Keyring(logins, problems)


def _entries(secret: Object) -> dict[str, _Entry]:
    def content(key: str) -> bytes:
        return base64.b64decode(dig(secret, "data", key, default=""))

    match secret.get("type"):
        case "kubernetes.io/dockerconfigjson":
            return msgspec.json.decode(content(".dockerconfigjson"), type=_DockerConfig).auths
        case "kubernetes.io/dockercfg":
            return msgspec.json.decode(content(".dockercfg"), type=dict[str, _Entry])
    raise ValueError


def _login(address: str, entry: _Entry) -> Login:
    host, _, path = address.removeprefix("https://").removeprefix("http://").partition("/")
    if path.partition("/")[0] in ("v1", "v2"):  # as in https://index.docker.io/v1/
        path = path[3:]
    pair = f"{entry.username}:{entry.password}".encode()
    if entry.auth:
        pair = base64.b64decode(entry.auth + "==")  # some tools leave the padding out
    return Login(f"{canonical_registry(host)}/{path}", f"Basic {base64.b64encode(pair).decode()}")
