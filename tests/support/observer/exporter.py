"""What kubernetes-event-exporter's Go types make of an Event and its subject."""

ALWAYS = {
    "metadata": {},
    "source": {},
    "firstTimestamp": None,
    "lastTimestamp": None,
    "eventTime": None,
    "reportingComponent": "",
    "reportingInstance": "",
}
"""The keys of a core/v1 Event that Go writes even when they are unset, and what it writes then."""
WHEN_SET = ("reason", "message", "count", "type", "series", "action", "related")
FROM_SUBJECT = ("labels", "annotations", "ownerReferences")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def exported(event, subject, cluster=""):
    """`event` is as the core API serves it. `subject` is None if there is no such object."""
    assert event.keys() <= {"apiVersion", "kind", "involvedObject", *ALWAYS, *WHEN_SET}
    payload = {key: event.get(key, unset) for key, unset in ALWAYS.items()}
    payload |= {key: event[key] for key in WHEN_SET if event.get(key)}
    payload["metadata"] = _tidy(event["metadata"])
    metadata = _tidy(subject["metadata"]) if subject else {}
    about = event["involvedObject"] | {k: metadata[k] for k in FROM_SUBJECT if k in metadata}
    about["deleted"] = not subject or "deletionTimestamp" in metadata
    return payload | {"clusterName": cluster, "involvedObject": about}


def _tidy(metadata):
    annotations = {k: v for k, v in metadata.get("annotations", {}).items() if k != LAST_APPLIED}
    kept = metadata | {"annotations": annotations, "managedFields": None}
    return {key: value for key, value in kept.items() if value}
