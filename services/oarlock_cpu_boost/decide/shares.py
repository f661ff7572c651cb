"""Each installation's share of a boost's status.

A namespaced boost belongs to one installation, whose share is the whole status. A cluster boost has
an entry in `status.installs` for each. The rest of its status follows from those entries alone, so
every installation computes the same, and none undoes another's write.
"""

from datetime import datetime

from oarlock.fields import dig
from oarlock.keys import Kind, Object
from oarlock.objects import stamp_conditions
from oarlock_cpu_boost.model.kinds import CLUSTER_BOOST

ACTIVE_COUNT = "activeContainerBoosts"
TOTAL_COUNT = "totalContainerBoosts"
MAX_COUNT = 2**31 - 1


def own_view(boost: Object, install: str) -> Object:
    """The boost, with this installation's share as its status."""
    if Kind.of(boost) != CLUSTER_BOOST:
        return boost
    entry = next((entry for entry in _entries(boost) if entry["name"] == install), {})
    return {**boost, "status": {name: value for name, value in entry.items() if name != "name"}}


def status_with_share(boost: Object, install: str, share: Object, now: datetime) -> Object:
    """The whole status to store. An empty share takes the installation out of it."""
    if Kind.of(boost) != CLUSTER_BOOST:
        return share
    entries = [entry for entry in _entries(boost) if entry["name"] != install]
    if share:
        entries.append({"name": install, **share})
    entries.sort(key=lambda entry: entry["name"])
    status: Object = {
        name: min(sum(entry.get(name, 0) for entry in entries), MAX_COUNT)
        for name in (ACTIVE_COUNT, TOTAL_COUNT)
    }
    status["conditions"] = stamp_conditions(boost, _worst_conditions(boost, entries), now)
    status["installs"] = entries
    return {name: value for name, value in status.items() if value}


def share_after_removal(boost: Object, install: str) -> Object:
    """Only its total stays, so that the sum never falls."""
    total = dig(own_view(boost, install), "status", TOTAL_COUNT)
    return {TOTAL_COUNT: total} if total else {}


def _entries(boost: Object) -> list[Object]:
    entries: list[Object] = dig(boost, "status", "installs", default=[])
    return entries


def _worst_conditions(boost: Object, entries: list[Object]) -> list[Object]:
    """Of each type the first that is not true, or else the first.

    Those of an earlier generation are left out, since their installation may be gone.
    """
    several = sum(bool(entry.get("conditions")) for entry in entries) > 1
    worst: dict[str, Object] = {}
    for entry in entries:
        for found in entry.get("conditions") or ():
            if found.get("observedGeneration") != boost["metadata"]["generation"]:
                continue
            if found["status"] == "True":
                worst.setdefault(found["type"], found)
            elif dig(worst, found["type"], "status", default="True") == "True":
                where = f" (says the install in {entry['name']})" if several else ""
                worst[found["type"]] = {**found, "message": found["message"] + where}
    return [worst[type_] for type_ in sorted(worst)]
