"""Plain words for what a record says."""

import re
from collections.abc import Iterable, Sequence

from oarlock_cli.client.kinds import NODE
from oarlock_cli.facts.story.entries import Change, Entry, Name
from oarlock_cli.output.wording import plural

_CONTAINER = re.compile(r".*?[cC]ontainers\[([^]]*)\]\.(.*)")
_PREFIX = re.compile(r"^spec\.(jobTemplate\.spec\.)?(template\.(spec\.)?)?")
_DIGEST = re.compile(r"(@sha256:[0-9a-f]{12})[0-9a-f]+")
_FIELD_NAMES = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"resources\.(limit|request)s\.(.*)", r"\2 \1"),
        (r"env\[(.*)\]", r"variable \1"),
        (r"volumes\[(.*)\]", r"volume \1"),
        (r"volumeMounts\[(.*)\]", r"mount \1"),
        (r"taints\[(.*)\]", r"taint \1"),
        (r"(\w+)Probe", r"\1 probe"),
        (r"args", "arguments"),
        (r"template", "pod template"),
        (r"metadata\.ownerReferences", "owner"),
        (r"metadata\.annotations\[deployment\.kubernetes\.io/revision\]", "revision"),
        (r"metadata[.\[](label|annotation)s\]?\[(.*)\]", r"\1 \2"),
    )
]
_RESTARTED_AT = "[kubectl.kubernetes.io/restartedAt]"
_SHORT_KINDS = {"HorizontalPodAutoscaler": "hpa"}
_GOOD_CONDITIONS = ("Ready", "Healthy")
_PAST = {"create": "created", "delete": "deleted", "evict": "evicted"}
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_EVICTION_API_WORDS = "Eviction API: evicting"
"""Kubernetes's message for every eviction through the API, which adds nothing to `by the API`."""


def title(about: Name) -> str:
    """As kubectl and `oarlock timeline` take it."""
    return f"{_SHORT_KINDS.get(about.kind, about.kind.lower())}/{about.name}"


def listing(words: Iterable[str], most: int = 3) -> str:
    """Such as `a, b and c`, or `a, b, c and 4 more`. Each is named once."""
    named = list(dict.fromkeys(words))
    if len(named) > most:
        named[most:] = [f"{len(named) - most} more"]
    return " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))


def in_namespaces(entries: Iterable[Entry], root: Name) -> str:
    """Such as ` in shop`. Only a node's story has pods of more than one namespace."""
    namespaces = listing(entry.namespace for entry in entries if entry.about.kind == "Pod")
    return f" in {namespaces}" if namespaces and root.kind == NODE.name else ""


def message_of(transition: Entry) -> str:
    """What Kubernetes said of it, if that tells anything."""
    message = transition.details.get("message", "")
    return "" if transition.reason == "evicted" and message == _EVICTION_API_WORDS else message


def by(entry: Entry) -> str:
    """That Kubernetes's own controllers work on what a workload owns goes without saying."""
    usual = entry.owner.name and entry.manager == "kube-controller-manager"
    return f" by {entry.manager}" if entry.manager and not usual else ""


def short_image(image: str) -> str:
    return _DIGEST.sub(r"\1", image)


def changes(changed: Sequence[Change], most: int = 20, beside: Sequence[Change] = ()) -> str:
    """Such as `image app:1 to app:2, variable MODE changed`.

    Containers are named if these changes and those told `beside` them are to more than one.
    """
    found = (_CONTAINER.fullmatch(each.path) for each in (*changed, *beside))
    containers = {each[1] for each in found if each}
    words = [_change(each, name_container=len(containers) > 1) for each in changed[:most]]
    more = f" and {len(changed) - most} more" if len(changed) > most else ""
    return ", ".join(words) + more


def _change(change: Change, *, name_container: bool) -> str:
    if change.path.endswith(_RESTARTED_AT):
        return "restart requested" if change.after else "restart request removed"
    if change.path == "spec.paused" and "true" in (change.before, change.after):
        return "rollouts paused" if change.after == "true" else "rollouts resumed"
    container = _CONTAINER.fullmatch(change.path)
    name = container[2] if container else _PREFIX.sub("", change.path)
    for pattern, words in _FIELD_NAMES:
        if found := pattern.fullmatch(name):
            name = found.expand(words)
            break
    before, after = short_image(change.before), short_image(change.after)
    if container and name == "image" and change.action in ("added", "removed"):
        return f"container {container[1]} {change.action} ({after or before})"
    if container and name_container:
        name += f" of {container[1]}"
    if before and after:
        return f"{name} {before} to {after}"
    if after:
        return f"{name} set to {after}"
    return f"{name} {change.action}" + (f" (was {before})" if before else "")


def images_of(entry: Entry) -> list[str]:
    """Those that a pod or a workload was created with."""
    listed = entry.details.get("images", "").split(",")
    listed += [change.after for change in entry.changes if change.path.endswith(".image")]
    return [short_image(image) for image in listed if image]


def with_images(images: Sequence[str]) -> str:
    return f" with image{'s' if len(images) > 1 else ''} {listing(images)}" if images else ""


def exit_of(entry: Entry) -> str:
    """How a container ended."""
    details = entry.details
    reason, limit = details.get("reason", ""), details.get("memoryLimit")
    if reason == "OOMKilled":
        return f"OOMKilled at {limit}" if limit else "OOMKilled with no memory limit"
    cause = "" if reason in ("", "Error", "Completed") else f" ({reason})"
    return f"exited with code {details.get('exitCode', '?')}{cause}"


def wait_of(entry: Entry) -> str:
    """Why a container does not run."""
    reason = entry.details.get("reason", "")
    if reason == "CrashLoopBackOff":
        return "in CrashLoopBackOff"
    return f"could not {'pull the image' if reason in _PULL_FAILURES else 'start'} ({reason})"


def condition_of(entry: Entry) -> str:
    """Such as `NotReady`, or `no DiskPressure`."""
    name = entry.details.get("condition", "")
    if entry.warning:
        return trouble_of(entry)
    return name if name.endswith(_GOOD_CONDITIONS) else f"no {name}"


def trouble_of(entry: Entry) -> str:
    """The bad state of a node's condition, such as `NotReady` or `DiskPressure`."""
    name = entry.details.get("condition", "")
    if name == "Ready":
        return "NotReady"
    return f"not {name}" if name.endswith(_GOOD_CONDITIONS) else name


def write_of(entry: Entry) -> str:
    """Such as `created`, `changed` or `resized`."""
    by_subresource = {"eviction": "evicted", "resize": "resized", "scale": "scaled"}
    verb = by_subresource.get(entry.details.get("subresource", ""))
    verb = verb or _PAST.get(entry.reason, "changed")
    return f"may have {verb}" if entry.details.get("unconfirmed") else verb


def missed(gaps: Iterable[Entry]) -> str:
    """What may have happened unseen."""
    kinds = sorted({gap.about.kind for gap in gaps})
    watched = listing((plural(kind) for kind in kinds if kind != "Write"), most=8)
    words = [f"changes to {watched}"] if watched else []
    if "Write" in kinds:
        words.append("Oarlock's writes")
    return ", and ".join(words)


def with_message(words: str, message: str | None, longest: int = 2000) -> str:
    message = " ".join((message or "").split())
    if len(message) > longest:
        whole_words = message[: longest + 1].rpartition(" ")[0]
        message = f"{whole_words if len(whole_words) > longest // 2 else message[:longest]}..."
    return f"{words}: {message}" if message else words


def scaling(steps: Sequence[Entry]) -> str:
    """Such as `scaled 3 to 5`, or `scaled 3 to 4 in 6 steps (between 2 and 9)`."""
    counts = [each for step in steps for each in (step.changes[0].before, step.changes[0].after)]
    words = f"scaled {counts[0] or 'from unset'} to {counts[-1] or 'unset'}"
    words += f" in {len(steps)} steps" if len(steps) > 1 else ""
    numbers = sorted(int(each) for each in counts if each.isdecimal())
    if numbers and not {str(numbers[0]), str(numbers[-1])} <= {counts[0], counts[-1]}:
        words += f" (between {numbers[0]} and {numbers[-1]})"
    return words
