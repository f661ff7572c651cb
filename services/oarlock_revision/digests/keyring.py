"""The registry logins that a Revision's pods would have."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock import Key, Object
from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import SECRET, is_name
from oarlock.kube import Kube
from oarlock_revision.digests.images import DOCKER_HUB, Image
from oarlock_revision.model.names import SERVICE_ACCOUNT

_MOST_BYTES = 2 << 20
"""Of pull secrets for one Revision. A real one has a few hundred bytes."""


class _Entry(msgspec.Struct):
    username: str = ""
    password: str = ""
    auth: str = ""


@dataclass(frozen=True)
class Login:
    scope: str
    """A registry, perhaps with `*` in a label of its name, then `/` and perhaps a path."""
    authorization: str = field(repr=False)

    def fits(self, registry: str, repository: str) -> bool:
        host, _, path = self.scope.partition("/")
        (pattern, _, port), (name, _, wanted) = host.partition(":"), registry.partition(":")
        globs, labels = pattern.split("."), name.split(".")
        alike = len(globs) == len(labels) and all(map(_matches, globs, labels))
        return (host == registry or (alike and port == wanted)) and repository.startswith(path)


@dataclass(frozen=True)
class Keyring:
    logins: Sequence[Login] = ()
    problems: Sequence[str] = ()
    """With the pull secrets. As for a pod, they matter only if the registry wants a login."""

    def logins_for(self, image: Image) -> list[Login]:
        """Those that the kubelet would try, the most specific first."""
        host = "docker.io" if image.host in ("", DOCKER_HUB) else image.host
        fitting = [login for login in self.logins if login.fits(host, image.repository)]
        if host == "docker.io" and not fitting:
            fitting = [login for login in self.logins if login.scope == f"{DOCKER_HUB}/"]
        return sorted(fitting, key=lambda login: ("*" in login.scope, -len(login.scope)))


async def read_keyring(kube: Kube, namespace: str, pod: Object) -> Keyring:
    """A pod gets its ServiceAccount's pull secrets only if it names none of its own."""
    references = pod.get("imagePullSecrets")
    if not references:
        account = Key(namespace, SERVICE_ACCOUNT, pod.get("serviceAccountName") or "default")
        references = dig(await kube.get(account), "imagePullSecrets", default=())
    secrets, size = {}, 0
    # One at a time, since the user decides how many there are.
    for name in dict.fromkeys(filter(is_name, (ref.get("name", "") for ref in references))):
        secrets[name] = await kube.get(Key(namespace, SECRET, name))
        size += len(msgspec.json.encode(secrets[name]))
        if size > _MOST_BYTES:
            raise InvalidInput(f"its pull secrets hold more than {_MOST_BYTES >> 20} MiB")
    return keyring_of(secrets)


def keyring_of(secrets: dict[str, Object | None]) -> Keyring:
    logins, problems = [], []
    for name, secret in secrets.items():
        if not secret:
            problems.append(f"the pull secret {name} does not exist")
            continue
        try:
            logins += [_login(address, entry) for address, entry in _entries(secret).items()]
        except (ValueError, RecursionError, msgspec.DecodeError):  # could quote the secret
            problems.append(f"the pull secret {name} is not a valid Docker configuration")
    return Keyring(logins, problems)


def _entries(secret: Object) -> Object:
    def content(key: str) -> Object:
        return msgspec.json.decode(
            base64.b64decode(dig(secret, "data", key, default="")), type=dict
        )

    match secret.get("type"):
        case "kubernetes.io/dockerconfigjson":
            return msgspec.convert(_fields(content(".dockerconfigjson")).get("auths"), dict)
        case "kubernetes.io/dockercfg":
            return content(".dockercfg")
    raise ValueError


def _fields(value: object) -> Object:
    """As the kubelet reads JSON: names in any case, and null for "not set"."""
    given = msgspec.convert(value or {}, dict)
    return {name.lower(): inner for name, inner in given.items() if inner is not None}


def _login(address: str, given: object) -> Login:
    host, _, path = address.removeprefix("https://").removeprefix("http://").partition("/")
    if path.partition("/")[0] in ("v1", "v2"):  # as in https://index.docker.io/v1/
        path = path[3:]
    entry = msgspec.convert(_fields(given), _Entry)
    pair = f"{entry.username}:{entry.password}".encode()
    if entry.auth:
        pair = base64.b64decode(entry.auth + "==")  # some tools leave the padding out
    return Login(f"{host}/{path}", f"Basic {base64.b64encode(pair).decode()}")


def _matches(glob: str, label: str) -> bool:
    """In one pass. fnmatch would compile the user's text, in quadratic time, and keep it."""
    if "*" not in glob:
        return glob == label
    first, *middle, last = glob.split("*")
    position = len(first)
    for part in middle:
        if (found := label.find(part, position)) < 0:
            return False
        position = found + len(part)
    return label.startswith(first) and label[position:].endswith(last)
