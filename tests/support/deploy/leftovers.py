"""A namespace with everything that removing Oarlock must undo."""

from oarlock.objects import annotations, labels
from oarlock.testing import eventually
from tests.support import story
from tests.support.security.load import autoscaled

EVERYTHING = {"boost", "boost label", "verdict", "finalizer", "mark"}


class Leftovers:
    POD = "held"

    def __init__(self, api, namespace, **container):
        self._api, self._namespace = api, namespace
        guarded = {"metadata": {"labels": {"oarlock.dev/transition-guard": "enabled"}}}
        api.patch("Namespace", namespace, "", guarded)
        story.install_boost(api, namespace)
        rule_set = story.rule_set()
        rule_set["metadata"]["annotations"] = {"oarlock.dev/guard": "eviction"}
        api.create(rule_set, namespace)
        pod = story.bare_pod(self.POD, **container)
        pod["metadata"]["labels"] |= {story.BUSY: "yes", story.PRE_CHECK: "1"}

        def admitted_with_boost():  # each replica learns of the boost in its own time
            if story.cpu(api.create(pod, namespace)) == "200m":
                return True
            api.patch("Pod", self.POD, namespace, {"metadata": {"labels": None}})
            api.delete("Pod", self.POD, namespace, grace_seconds=0)
            return False

        eventually(admitted_with_boost)
        for obj in autoscaled("marked"):
            api.create(obj, namespace)
        eventually(lambda: self.found() == EVERYTHING)

    def found(self):
        """Raises if one of the user's own objects has gone."""
        api, namespace = self._api, self._namespace
        api.get("StartupCPUBoost", "hello", namespace)
        pod, rule_set = (
            api.get("Pod", self.POD, namespace),
            api.get("PodTransitionRule", "hello", namespace),
        )
        facts = {
            "boost": story.cpu(pod) != "100m",
            "boost label": story.BOOSTED in labels(pod),
            "verdict": story.VERDICT in annotations(pod),
            "finalizer": rule_set["metadata"].get("finalizers"),
            "mark": story.MARKED in labels(api.get("Deployment", "marked", namespace)),
        }
        return {name for name, present in facts.items() if present}

    def evict(self):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.POD}}
        path = f"/api/v1/namespaces/{self._namespace}/pods/{self.POD}/eviction"
        self._api.request("POST", path, eviction)
