"""Image references."""

import re
from dataclasses import dataclass, field

from oarlock.errors import InvalidInput

DOCKER_HUB = "index.docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")

_HUB_ALIASES = ("docker.io", "registry-1.docker.io", "registry.hub.docker.com")
_HOST = re.compile(r"([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?")
_SEGMENT = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_PATH = re.compile(rf"(?P<path>{_SEGMENT}(/{_SEGMENT})*)(:(?P<tag>\w[\w.-]{{0,127}}))?", re.ASCII)
_MAX_LENGTH = 512


@dataclass(frozen=True)
class Image:
    """A reference by tag."""

    registry: str
    repository: str
    tag: str
    host: str = field(default="", compare=False)
    """The registry as it was written, if it was. Pull secrets and policies go by that."""

    @classmethod
    def parse(cls, text: str) -> "Image":
        registry, rest = split_registry(text)
        host = _HOST.fullmatch(registry)
        path = _PATH.fullmatch(rest[:_MAX_LENGTH])
        if not (host and path and len(text) <= _MAX_LENGTH and int(host["port"] or 0) < 65536):
            raise InvalidInput("it is not an image reference such as example.com/team/app:1.2")
        official = registry == DOCKER_HUB and "/" not in path["path"]
        repository = f"library/{path['path']}" if official else path["path"]
        return cls(registry, repository, path["tag"] or "latest", _written_host(text))

    @property
    def name(self) -> str:
        return f"{self.host or self.registry}/{self.repository}"


def has_digest(text: str) -> bool:
    name, _, digest = text.rpartition("@")
    return bool(name and DIGEST.fullmatch(digest))


def split_registry(text: str) -> tuple[str, str]:
    """The registry, and the rest."""
    host = _written_host(text)
    return (canonical_registry(host), text[len(host) + 1 :]) if host else (DOCKER_HUB, text)


def _written_host(text: str) -> str:
    """A first segment is a host only if it looks like one."""
    first, slash, _ = text.partition("/")
    return first if slash and ("." in first or ":" in first or first == "localhost") else ""


def canonical_registry(host: str) -> str:
    return DOCKER_HUB if host.lower() in _HUB_ALIASES else host.lower()
