"""The commands that output suggests to the user.

Each repeats the flags that chose the cluster and the install, so that pasting it reaches no other.
"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from oarlock.host.installation import USUAL_NAMESPACE
from oarlock.keys import POD, Key
from oarlock_cli.options import (
    DEFAULT_SANDBOX_DIR,
    SANDBOX_VARIABLE,
    SYSTEM_NAMESPACE_VARIABLE,
    ClientOptions,
)


def oarlock(options: ClientOptions, *words: str) -> str:
    flags = _cluster_flags(options)
    if options.gateway:
        flags += ["--gateway", options.gateway]
    unless_given = os.getenv(SYSTEM_NAMESPACE_VARIABLE) or USUAL_NAMESPACE
    if options.system_namespace != USUAL_NAMESPACE or unless_given != USUAL_NAMESPACE:
        flags += ["--system-namespace", options.system_namespace]
    return shlex.join(["oarlock", *words, *flags])


def kubectl(options: ClientOptions, *words: str) -> str:
    return shlex.join(["kubectl", *words, *_cluster_flags(options)])


def any_command(options: ClientOptions, words: Sequence[str]) -> str:
    """One that a controller suggests. What follows `--` is not kubectl's own."""
    end = list(words).index("--") if "--" in words else len(words)
    if program := {"oarlock": oarlock, "kubectl": kubectl}.get(words[0]):
        return f"{program(options, *words[1:end])} {shlex.join(words[end:])}".rstrip()
    return shlex.join(words)


def timeline(options: ClientOptions, key: Key, *flags: str) -> str:
    name = key.name if key.kind == POD else f"{str(key.kind).lower()}/{key.name}"
    return oarlock(options, "timeline", name, *namespace_flag(key.namespace), *flags)


def why(options: ClientOptions, key: Key) -> str:
    """A key with no namespace begins with a slash, so that one is spelt as for kubectl."""
    name = str(key) if key.namespace else f"{str(key.kind).lower()}/{key.name}"
    return oarlock(options, "why", name)


def system_pods(options: ClientOptions) -> str:
    """Lists Oarlock's own pods."""
    return kubectl(options, "get", "pods", "-n", options.system_namespace)


def trace(trace_id: str, directory: Path) -> str:
    """A trace is read from a sandbox's directory, whatever the cluster."""
    unless_given = Path(os.getenv(SANDBOX_VARIABLE) or DEFAULT_SANDBOX_DIR)
    flags = [] if directory == unless_given else ["--dir", str(directory)]
    return shlex.join(["oarlock", "trace", trace_id, *flags])


def namespace_flag(namespace: str | None) -> list[str]:
    return ["-n", namespace] if namespace else []


def _cluster_flags(options: ClientOptions) -> list[str]:
    flags = []
    if options.kubeconfig:
        flags += ["--kubeconfig", str(options.kubeconfig)]
    if options.context:
        flags += ["--context", options.context]
    return flags
