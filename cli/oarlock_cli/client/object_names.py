"""Finds an object's key from what people type: `deploy/web`, `pod web-1`, or a key in full."""

from collections.abc import Sequence

from oarlock.errors import InvalidInput, suggestion
from oarlock.keys import SERVICE, Key, is_name
from oarlock.kube import Resource
from oarlock_cli.client import hints
from oarlock_cli.client.session import Session
from oarlock_cli.errors import DoesNotExist
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.wording import object_title


async def resolve_key(session: Session, words: Sequence[str]) -> Key:
    namespace = kind = name = ""
    parts = "/".join(words).split("/")
    if len(parts) == 3 and len(words) == 1:
        namespace, kind, name = parts
    elif len(parts) == 2:
        namespace = await session.namespace()
        kind, name = parts
    if not (kind and is_name(name)):
        raise InvalidInput(
            f"{' '.join(words)[:80]!r} names no object: write KIND/NAME, such as deploy/web"
        )
    kube = await session.kube()
    resource = find_resource(await kube.discovery.everything(), kind)
    return Key.parse(f"{namespace if resource.namespaced else ''}/{resource.kind}/{name}")


def find_resource(resources: Sequence[Resource], spelling: str) -> Resource:
    """As kubectl does: a full name before a short one, and else the first in discovery's order."""
    name, _, suffix = spelling.lower().partition(".")
    candidates = [each for each in resources if _in_group(each, suffix)]
    found = [each for each in candidates if name in (each.plural, each.kind.name.lower())]
    found += [each for each in candidates if name in each.short_names]
    if not found:
        known = [n for each in candidates for n in (each.kind.name.lower(), *each.short_names)]
        hint = suggestion(name, known) or "; `kubectl api-resources` lists them"
        raise DoesNotExist(f"the cluster has no kind {spelling[:80]!r}{hint}")
    return found[0]


def _in_group(resource: Resource, suffix: str) -> bool:
    """`suffix` is the start of the group, in whole segments, perhaps after the version."""
    group = f"{resource.kind.group}."
    with_version = f"{resource.kind.version}.{group}"
    return not suffix or any(each.startswith(f"{suffix}.") for each in (group, with_version))


def no_such_object(key: Key, options: ClientOptions) -> DoesNotExist:
    scope = hints.namespace_flag(key.namespace)
    # To kubectl, a bare `service` is the core kind.
    kind = str(key.kind) if key.kind.name == SERVICE.name else key.kind.name
    get = hints.kubectl(options, "get", kind.lower(), *scope)
    past = f"`{hints.timeline(options, key)}` for one that was deleted"
    return DoesNotExist(f"there is no {object_title(key)}: see `{get}`, or {past}")
