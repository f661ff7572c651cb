"""Which cluster to reach and as whom: kubeconfig files, read by kubectl's rules."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from oarlock.errors import InvalidInput

T = TypeVar("T")


class Variable(Struct):
    name: str
    value: str = ""


class Exec(Struct, rename="camel"):
    """A program that prints credentials."""

    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(Struct):
    name: str
    config: dict[str, Any] = {}


class Extension(Struct):
    name: str
    extension: Any = None


class Cluster(Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Extension] = []


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct):
    """An item of `clusters`, `users` or `contexts`."""

    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)
    user: User = field(default_factory=User)
    context: _Context = field(default_factory=_Context)


class _File(Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class _Merged(Struct):
    current_context: str = ""
    clusters: dict[str, Cluster] = {}
    users: dict[str, User] = {}
    contexts: dict[str, _Context] = {}


class Target(Struct, frozen=True):
    """A context, chosen once for the life of a process."""

    cluster: Cluster
    user: User
    namespace: str = "default"
    context: str = ""
    """Empty for the pod's ServiceAccount."""
    cluster_name: str = ""
    user_name: str = ""
    files: tuple[Path, ...] = ()

    def __str__(self) -> str:
        if not self.context:
            return "the pod's ServiceAccount"
        return f"the context {self.context} of the kubeconfig {_joined(self.files)}"


def choose(kubeconfig: Path | None, context: str | None) -> Target:
    """From these files, else $KUBECONFIG, else ~/.kube/config, else the pod that we run in."""
    listed = str(kubeconfig or os.getenv("KUBECONFIG") or "~/.kube/config")
    # Path.expanduser would raise for a user with no home, as in many pods.
    paths = [os.path.expanduser(part) for part in listed.split(os.pathsep) if part]  # noqa: PTH111
    files = tuple(Path(path).absolute() for path in paths)
    merged, where = _merge(files), f"the kubeconfig {_joined(files)}"
    name = context or merged.current_context
    if not (kubeconfig or name or merged.contexts) and os.getenv("KUBERNETES_SERVICE_HOST"):
        return _pod_account()
    if not any(file.exists() for file in files):
        wanted = f" to hold the context {context}" if context else ""
        raise InvalidInput(
            f"there is no kubeconfig at {_joined(files)}{wanted}: set --kubeconfig or $KUBECONFIG"
        )
    if not name:
        raise InvalidInput(f"{where} has no current-context: set --context")
    chosen = _named(merged.contexts, "context", name, where)
    return Target(
        _named(merged.clusters, "cluster", chosen.cluster, where),
        _named(merged.users, "user", chosen.user, where) if chosen.user else User(),
        chosen.namespace or "default",
        name,
        chosen.cluster,
        chosen.user,
        files,
    )


def with_current_secrets(target: Target) -> Target:
    """The same target, with the tokens and keys that its user has in the files now."""
    merged = _merge(target.files)
    old, new = target.user, merged.users.get(target.user_name)
    # Tools reuse names such as `default`, so the same name may now stand for another cluster.
    if not new or merged.clusters.get(target.cluster_name) != target.cluster:
        return target
    user = replace(
        new,
        exec=old.exec,
        as_user=old.as_user,
        as_uid=old.as_uid,
        as_groups=old.as_groups,
        as_user_extra=old.as_user_extra,
    )
    return replace(target, user=user)


def _pod_account() -> Target:
    # Imported here, since it takes a third of the time that a command needs to start.
    from kubernetes.aio.client.configuration import Configuration
    from kubernetes.aio.config import ConfigException, incluster_config

    found = Configuration()
    try:
        incluster_config.load_incluster_config(found, try_refresh_token=False)  # type: ignore[no-untyped-call]
    except (ConfigException, OSError) as error:
        raise InvalidInput(f"cannot use the pod's ServiceAccount: {error}") from None
    cluster = Cluster(found.host, certificate_authority=found.ssl_ca_cert or "")
    return Target(cluster, User(token_file=incluster_config.SERVICE_TOKEN_FILENAME))


def _named(entries: dict[str, T], what: str, name: str, where: str) -> T:
    if name not in entries:
        known = ", ".join(sorted(entries)) or "none"
        raise InvalidInput(f"{where} has no {what} {name!r}: it has {known}")
    return entries[name]


def _merge(files: Sequence[Path]) -> _Merged:
    """The first file to set a value wins, and gives the whole of a named entry."""
    merged = _Merged()
    for path in reversed(files):
        file = _read(path)
        merged.current_context = file.current_context or merged.current_context
        for entry in file.clusters + file.users:
            _anchor_paths(entry, path.parent)
        merged.clusters |= {entry.name: entry.cluster for entry in file.clusters}
        merged.users |= {entry.name: entry.user for entry in file.users}
        merged.contexts |= {entry.name: entry.context for entry in file.contexts}
    return merged


def _anchor_paths(entry: _Entry, directory: Path) -> None:
    def anchored(path: str) -> str:
        return path and str(directory / path)

    cluster, user = entry.cluster, entry.user
    cluster.certificate_authority = anchored(cluster.certificate_authority)
    user.client_certificate = anchored(user.client_certificate)
    user.client_key = anchored(user.client_key)
    user.token_file = anchored(user.token_file)
    if user.exec and os.sep in user.exec.command:  # a bare name is looked for on $PATH
        user.exec.command = anchored(user.exec.command)


class _Loader(yaml.CSafeLoader):
    """To kubectl a date is text, and a key with no value is absent."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = super().construct_mapping(node, deep)
        return {key: value for key, value in pairs.items() if value is not None}


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _read(path: Path) -> _File:
    try:
        document = next(yaml.load_all(path.read_bytes(), _Loader), None)
        file = msgspec.convert(document or {}, _File)
    except FileNotFoundError:
        return _File()
    except OSError as error:
        raise InvalidInput(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise InvalidInput(f"the kubeconfig {path} is malformed: {cause}") from None
    for entries in (file.clusters, file.users, file.contexts):
        names = [entry.name for entry in entries]
        if len(set(names)) < len(names):
            repeated = max(names, key=names.count)
            raise InvalidInput(f"the kubeconfig {path} uses the name {repeated!r} twice in a list")
    return file


def _joined(files: Sequence[Path]) -> str:
    return os.pathsep.join(map(str, files))
