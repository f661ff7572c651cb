"""The logins in pull secrets, and which of them the kubelet would try for an image."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock_revision.digests.images import DOCKER_HUB, Image


class _Entry(msgspec.Struct):
    username: str = ""
    password: str = ""
    auth: str = ""


@dataclass(frozen=True)
class Login:
    scope: str
    """A registry, perhaps with `*` in a label of its name, then `/` and perhaps a path."""
    authorization: str = field(repr=False)

    def matches(self, registry: str, repository: str) -> bool:
        host, _, path = self.scope.partition("/")
        return _host_matches(host, registry) and repository.startswith(path)


@dataclass(frozen=True)
class Keyring:
    logins: Sequence[Login] = ()
    problems: Sequence[str] = ()
    """What is wrong with the pull secrets. That matters only if the registry wants a login."""

    def logins_for(self, image: Image) -> list[Login]:
        """Those that the kubelet would try, the most specific first."""
        host = "docker.io" if image.host in ("", DOCKER_HUB) else image.host
        matching = [login for login in self.logins if login.matches(host, image.repository)]
        if host == "docker.io" and not matching:
            matching = [login for login in self.logins if login.scope == f"{DOCKER_HUB}/"]
        return sorted(matching, key=lambda login: ("*" in login.scope, -len(login.scope)))


def parse_keyring(secrets: dict[str, Object | None]) -> Keyring:
    """From pull secrets by name, with None for one that does not exist."""
    logins, problems = [], []
    for name, secret in secrets.items():
        if not secret:
            problems.append(f"the pull secret {name} does not exist")
            continue
        try:
            logins += [_login(address, entry) for address, entry in _entries(secret).items()]
        except (ValueError, RecursionError, msgspec.DecodeError):
            # The error is left out, since it could quote the secret.
            problems.append(f"the pull secret {name} is not a valid Docker configuration")
    return Keyring(logins, problems)


def _entries(secret: Object) -> Object:
    def content(key: str) -> Object:
        text = base64.b64decode(dig(secret, "data", key, default=""))
        return msgspec.json.decode(text, type=dict)

    match secret.get("type"):
        case "kubernetes.io/dockerconfigjson":
            config = _lowercase_fields(content(".dockerconfigjson"))
            return msgspec.convert(config.get("auths"), dict)
        case "kubernetes.io/dockercfg":
            return content(".dockercfg")
    raise ValueError


def _lowercase_fields(value: object) -> Object:
    """As the kubelet reads JSON: names in any case, and null for "not set"."""
    given = msgspec.convert(value or {}, dict)
    return {name.lower(): inner for name, inner in given.items() if inner is not None}


def _login(address: str, given: object) -> Login:
    host, _, path = address.removeprefix("https://").removeprefix("http://").partition("/")
    if path.partition("/")[0] in ("v1", "v2"):  # as in https://index.docker.io/v1/
        path = path[3:]
    entry = msgspec.convert(_lowercase_fields(given), _Entry)
    pair = f"{entry.username}:{entry.password}".encode()
    if entry.auth:
        pair = base64.b64decode(entry.auth + "==")  # some tools leave the padding out
    return Login(f"{host}/{path}", f"Basic {base64.b64encode(pair).decode()}")


def _host_matches(pattern: str, registry: str) -> bool:
    if pattern == registry:
        return True
    pattern_name, _, pattern_port = pattern.partition(":")
    name, _, port = registry.partition(":")
    globs, labels = pattern_name.split("."), name.split(".")
    if pattern_port != port or len(globs) != len(labels):
        return False
    return all(map(_label_matches, globs, labels))


def _label_matches(glob: str, label: str) -> bool:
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
