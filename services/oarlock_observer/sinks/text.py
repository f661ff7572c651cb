"""How sinks word a record, and fit it to a service's limits."""

from collections.abc import Mapping

from oarlock_observer.model.records import digest
from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.templates import Template


def headline(item: Outgoing) -> str:
    """Such as `BackOff: Pod shop/web-1, container app, in prod`."""
    record, cluster = item.record, item.options.cluster_name
    path = "/".join(filter(None, (record.object.namespace, record.object.name)))
    places = (
        f"{record.object.kind} {path}".strip(),
        record.container and f"container {record.container}",
        cluster and f"in {cluster}",
    )
    return ": ".join(filter(None, (record.reason or "Event", ", ".join(filter(None, places)))))


def facts(item: Outgoing) -> dict[str, str]:
    """What tells one trouble from another. Its recurrences have the same."""
    record = item.record
    return without_empty(
        {
            "cluster": item.options.cluster_name,
            "env": record.env,
            "namespace": record.namespace,
            "kind": record.object.kind,
            "name": record.object.name,
            "container": record.container,
            "node": record.node,
            "source": record.source,
        }
    )


def render_all(item: Outgoing, templates: Mapping[str, Template]) -> dict[str, str]:
    return {name: item.render(template) for name, template in templates.items()}


def without_empty(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if text}


def shorten(text: str, limit: int) -> str:
    """Services count in UTF-16, where an emoji takes two."""
    units = text.encode("utf-16-le", errors="surrogatepass")  # a template can cut a character
    if len(units) <= 2 * limit:
        return text
    return units[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore") + "…"


def shorten_key(text: str, limit: int) -> str:
    """Texts that differ stay different."""
    return text if shorten(text, limit) == text else shorten(text, limit - 16) + digest(text)[:16]
