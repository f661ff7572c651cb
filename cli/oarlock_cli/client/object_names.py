"""Objects as people name them: `deploy/web`, `pod web-1`, or a key in full."""

from collections.abc import Sequence

from oarlock.errors import InvalidInput, suggestion
from oarlock.keys import Key, is_name
from oarlock.kube import Resource
from oarlock_cli.client.session import Session
from oarlock_cli.errors import Unknown


async def resolve(session: Session, words: Sequence[str]) -> Key:
    text = "/".join(words)
    parts = text.split("/")
    if len(parts) == 3 and len(words) == 1:
        namespace, spelling, name = parts
    elif len(parts) == 2:
        namespace, (spelling, name) = await session.namespace(), parts
    else:
        spelling = name = ""
    if not (spelling and is_name(name)):
        raise InvalidInput(
            f"{' '.join(words)[:80]!r} names no object: write KIND/NAME, such as deploy/web"
        )
    resource = find_resource(await (await session.kube()).discovery.everything(), spelling)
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
        raise Unknown(f"the cluster has no kind {spelling[:80]!r}{hint}")
    return found[0]


def _in_group(resource: Resource, suffix: str) -> bool:
    group = f"{resource.kind.group}."
    with_version = f"{resource.kind.version}.{group}"
    return not suffix or any(each.startswith(f"{suffix}.") for each in (group, with_version))


def title(key: Key) -> str:
    return f"{key.kind.name} {key.namespace}/{key.name}".replace(" /", " ")


def short(text: str, namespace: str) -> str:
    """A key as `Kind/name`, if it is in the namespace that the reader has in mind."""
    try:
        key = Key.parse(text)
    except InvalidInput:
        return text
    return f"{key.kind.name}/{key.name}" if key.namespace in ("", namespace) else text


def missing(key: Key) -> Unknown:
    scope = f" -n {key.namespace}" if key.namespace else ""
    remedy = f"see `kubectl get {key.kind.name.lower()}{scope}`"
    if key.kind.name == "Pod":
        remedy += f", or `oarlock timeline {key.name}{scope}` for one that was deleted"
    return Unknown(f"there is no {title(key)}: {remedy}")
