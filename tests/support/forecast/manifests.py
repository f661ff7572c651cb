"""A seeded team's manifests, and how they change: creates, then edits, then deletes."""

import random
from dataclasses import dataclass

from oarlock import pause
from tests.support.cpu_boost import builders as boosts
from tests.support.hpa_marker.builders import hpa, reference
from tests.support.revision.builders import DIGEST, STATE, scale
from tests.support.transition_rule import builders as rules

REPOSITORY, TAGS = "shop", ("1", "2")
"""What the test's registry must hold."""
RELOAD_ON = "example.com/reload-on"
TIERS = ("front", "back")

_CPUS = ("100m/none", "250m/500m", "333m/1", "500m/500m", "none/none")
_INVALID_SHARE = 0.12


@dataclass(frozen=True)
class Change:
    title: str
    objects: list
    delete: bool = False


class Team:
    """Each of its manifests is drawn by a method, and drawn again for an edit."""

    def __init__(self, seed, namespace, registry_host):
        self.seed, self.namespace, self._host = seed, namespace, registry_host
        self.brings_namespace = seed % 3 == 1
        """Whether its first input holds its Namespace."""
        self._rng = random.Random(seed)
        self._files = {}
        self._drawers = [
            (self._knative_service, "hello"),
            (self._knative_service, "hello-2"),
            (self._revision, "manual"),
            (self._config_map, "settings"),
            (self._deployment, "web"),
            (self._deployment, "worker"),
            (self._autoscaler, "scaler"),
            (self._autoscaler, "scaler-2"),
            (self._boost, "warm"),
            (self._cluster_boost, namespace),
            (self._rule_set, "rules"),
            (self._policy, "policy"),
        ]

    def changes(self):
        yield self._redraw("create", 0.7)
        yield self._redraw("edit", 0.5)
        yield self._redraw("edit-again", 0.4)
        doomed = [name for name in self._files if self._rng.random() < 0.6]
        objects = [self._files.pop(name) for name in doomed]
        if self.brings_namespace and self._rng.random() < 0.5:
            objects.append(self._namespace())
        yield Change("delete", objects, delete=True)

    def _redraw(self, title, share):
        """The whole directory is applied each time, as a deployment tool does it."""
        unchecked = self.brings_namespace and not self._files
        for draw, name in self._drawers:
            if self._rng.random() < share:
                self._files[name] = draw(name)
        objects = list(self._files.values())
        self._rng.shuffle(objects)
        if not unchecked and self._rng.random() < 0.3:
            objects.append(self._refused_by_the_server())
        if self.brings_namespace:
            objects.insert(0, self._namespace())
        return Change(title, objects)

    def _namespace(self):
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}

    def _knative_service(self, name):
        spec = {"template": self._revision_template()}
        if name in self._files:
            first, latest = {"revisionName": f"{name}-00001"}, {"latestRevision": True}
            spec["traffic"] = self._rng.choice(
                [
                    [latest | {"percent": 100}],
                    [first | {"percent": 100}],
                    [first | {"percent": 100}, latest | {"percent": 0, "tag": "next"}],
                ]
            )
            if self._rng.random() < 0.3:
                spec["template"] = self._files[name]["spec"]["template"]
        if self._is_invalid():
            spec["traffic"] = [{"latestRevision": True, "percent": 70}]
        metadata = {"name": name, "labels": self._labels()}
        if self._rng.random() < 0.1:
            metadata["annotations"] = {pause.ANNOTATION: "by its team"}
        return _knative("Service", metadata, spec)

    def _revision(self, name):
        template = self._revision_template()
        if name in self._files:
            # An accepted spec is immutable, so an edit is mostly to the annotations.
            if self._rng.random() < 0.8:
                template["spec"] = self._files[name]["spec"]
            state = self._rng.choice(["Active", "Active", "Reserve", "Retired"])
            template["metadata"]["annotations"][STATE] = state
        return _knative("Revision", template["metadata"] | {"name": name}, template["spec"])

    def _revision_template(self):
        scaling = self._rng.choice(
            [
                {},
                {"min_scale": 2},
                {"max_scale": 3},
                {"class_": "hpa.autoscaling.knative.dev", "max_scale": 5, "target": 60},
            ]
        )
        version = self._rng.choice([*(f":{tag}" for tag in TAGS), f"@{DIGEST}"])
        container = self._container("app") | {"image": f"{self._host}/{REPOSITORY}{version}"}
        variable = "PORT" if self._is_invalid() else "RELEASE"
        container["env"] = [{"name": variable, "value": str(self._rng.randrange(100))}]
        metadata = {"labels": self._labels(), "annotations": scale(**scaling)}
        return {"metadata": metadata, "spec": {"containers": [container]}}

    def _config_map(self, name):
        data = {"colour": self._rng.choice(["red", "green", "blue", "grün"])}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}

    def _deployment(self, name):
        in_stage = {rules.PRE: "true"} if self._rng.random() < 0.3 else {}
        made = rules.workload(
            "Deployment", name, self._rng.randint(0, 2), self._labels() | in_stage
        )
        names = ["app", "proxy"][: self._rng.randint(1, 2)]
        made["spec"]["template"]["spec"]["containers"] = [self._container(each) for each in names]
        if self._rng.random() < 0.6:
            made["metadata"]["annotations"] = {RELOAD_ON: "settings"}
        return made

    def _autoscaler(self, name):
        return hpa(name, reference(self._rng.choice(["web", "worker"])))

    def _boost(self, name):
        policy = self._rng.choice(
            [
                boosts.percent(50),
                boosts.percent(120, "^app$"),
                boosts.fixed("750m", "2"),
                boosts.exactly("proxy", boosts.percent(100)),
            ]
        )
        options = self._rng.choice([{}, {}, {"max_cpu": "600m"}, {"limits_only": "true"}])
        # It outlasts the test, so that a pod still has the CPU that it was admitted with.
        lasting = boosts.seconds(3600)
        selector = self._rng.choice([{}, self._selector(), self._selector()])
        return boosts.boost(policy, name=name, duration=lasting, selector=selector, **options)

    def _cluster_boost(self, name):
        own = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}
        kind = {"apiVersion": "oarlock.dev/v1alpha1", "kind": "ClusterStartupCPUBoost"}
        return self._boost(name) | kind | {"namespaceSelector": own}

    def _rule_set(self, name):
        return rules.rule_set(*self._rules(), name=name, selector=self._selector())

    def _policy(self, name):
        return rules.policy(*self._rules(), name=name, guard="None", selector=self._selector())

    def _rules(self):
        budget = self._rng.choice([rules.budget(1), rules.budget("50%"), rules.budget(least=1)])
        return [budget, *[rules.label_check()] * self._rng.randint(0, 1)]

    def _refused_by_the_server(self):
        """By its own validation, or by one of Oarlock's webhooks."""
        return self._rng.choice(
            [
                rules.workload("Deployment", "refused", -1),
                rules.rule_set(rules.budget(), name="refused"),
                boosts.boost(boosts.percent(50, "(unclosed"), name="refused"),
            ]
        )

    def _container(self, name):
        return boosts.container(self._rng.choice(_CPUS), name=name)

    def _labels(self):
        return {"tier": self._rng.choice(TIERS)}

    def _selector(self):
        return {"matchLabels": self._labels()}

    def _is_invalid(self):
        return self._rng.random() < _INVALID_SHARE


def _knative(kind, metadata, spec):
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }
