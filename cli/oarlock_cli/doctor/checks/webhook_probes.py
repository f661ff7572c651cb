"""Whether the API server can call a service's webhooks, learnt from requests that are dry runs.

Only the API server knows: a firewall can stop its calls to a pod that is Ready and answers us.
"""

import itertools
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.errors import one_line
from oarlock.fields import dig
from oarlock.keys import DEPLOYMENT, NAMESPACE, POD, SECRET, Kind, Object
from oarlock.kube import ApiError, Kube, NotFound, Resource
from oarlock.objects import is_terminating, labels
from oarlock.pause import pause_reason
from oarlock.sandbox.manifests import examples
from oarlock.selectors import Selector

_WORKLOADS = (DEPLOYMENT, Kind("StatefulSet", "apps", "v1"))
_MARKER_FIELD_MANAGER = "oarlock-hpa-marker"
_NAMESPACES_SEARCHED = 20
_FAILED = re.compile(r'failed calling webhook "([^"]+)": (?:failed to call webhook: )?(.*)', re.S)
_DENIED = re.compile(r'admission webhook "([^"]+)" denied')


@dataclass(frozen=True)
class ProbeResult:
    failure: str = ""
    """Empty if the webhook answered."""


def _result_of(error: ApiError, hook_names: Sequence[str]) -> ProbeResult | None:
    """What a refusal says about the webhooks with these names. None if it says nothing."""
    if (failed := _FAILED.search(error.message)) and failed[1] in hook_names:
        return ProbeResult(f"{failed[1]}: {one_line(failed[2], 300)}")
    if (denied := _DENIED.search(error.message)) and denied[1] in hook_names:
        return ProbeResult()
    return None


class WebhookProbes:
    """For one service. A probe gives None where there is nothing to try it on, and raises
    ApiError if its request is refused for another reason, such as the user's rights.
    """

    def __init__(self, kube: Kube, hooks: Sequence[Object], confined_to: Sequence[str]) -> None:
        self._kube = kube
        self._hooks = hooks
        self._confined_to = confined_to

    async def create_example(self) -> ProbeResult | None:
        """Create an object that a webhook which fails closed must admit."""
        for example in examples():
            kind = Kind.of(example)
            if not await self._kube.discovery.serves(kind):
                continue
            resource = await self._kube.discovery.resolve(kind)
            if namespace := await self._namespace_guarding(kind.group, resource.plural):
                obj = example | {"metadata": {"name": _unused_name()}}
                return await self._post(resource.path(namespace), obj)
        return None

    async def evict_absent_pod(self) -> ProbeResult | None:
        """The API server calls the webhook before it finds that the pod does not exist."""
        if not (namespace := await self._namespace_guarding("", "pods/eviction")):
            return None
        name, pods = _unused_name(), await self._kube.discovery.resolve(POD)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        try:
            return await self._post(pods.path(namespace, name, "eviction"), eviction)
        except NotFound:
            return ProbeResult()

    async def change_replicas(self, label: str) -> ProbeResult | None:
        """The replica guard fails open, so it shows only by undoing a change of replicas."""
        if not (workload := await self._guarded_workload(label)):
            return None
        metadata, replicas = workload["metadata"], workload["spec"]["replicas"]
        resource = await self._kube.discovery.resolve(Kind.of(workload))
        path = resource.path(metadata["namespace"], metadata["name"])
        patch = [
            {"op": "test", "path": "/spec/replicas", "value": replicas},
            {"op": "replace", "path": "/spec/replicas", "value": replicas + 1},
        ]
        for _ in range(2):  # its timeout is short, so one slow answer proves nothing
            answer = await self._dry_run("PATCH", path, patch, "application/json-patch+json")
            if answer["spec"]["replicas"] == replicas:
                return ProbeResult()
        what = f"{workload['kind']} {metadata['namespace']}/{metadata['name']}"
        return ProbeResult(
            f"{self._hooks[0]['name']}: a dry run changed the replicas of the {what}"
        )

    async def repeat_existing(self) -> ProbeResult | None:
        """With no example of its kind: update an object with no change, or else create its copy."""
        # Only the API server can tell whether a request meets a webhook's conditions.
        hooks = [
            hook
            for hook in self._hooks
            if hook.get("failurePolicy") == "Fail" and not hook.get("matchConditions")
        ]
        for hook, resource in itertools.product(hooks, await self._kube.discovery.everything()):
            operations = _operations_on(hook, resource)
            if not (operations and (obj := await self._matching_object(hook, resource))):
                continue
            namespace, name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
            if "UPDATE" in operations:
                path = resource.path(namespace, name)
                return await self._ask("PATCH", path, {}, "application/merge-patch+json")
            copy = obj | {"metadata": {"name": _unused_name(), "labels": labels(obj)}}
            return await self._post(resource.path(namespace), copy)
        return None

    async def _matching_object(self, hook: Object, resource: Resource) -> Object | None:
        selector = str(Selector.from_spec(hook.get("objectSelector")))
        names = [each["metadata"]["name"] for each in await self._namespaces(hook)]
        for namespace in names[:_NAMESPACES_SEARCHED] if resource.namespaced else [""]:
            for obj in await self._kube.list(resource.kind, namespace, labels=selector):
                if not is_terminating(obj):
                    return obj
        return None

    async def _guarded_workload(self, label: str) -> Object | None:
        for namespace in (await self._namespaces(self._hooks[0]))[:_NAMESPACES_SEARCHED]:
            name = namespace["metadata"]["name"]
            for kind in _WORKLOADS:
                for workload in await self._kube.list(kind, name, labels=f"{label}=true"):
                    paused = pause_reason("", None, namespace, workload)
                    if _is_autoscaled(workload) and not paused:
                        return workload
        return None

    async def _namespace_guarding(self, group: str, resource: str) -> str:
        """One in which creating this resource needs an answer from a webhook."""
        for hook in self._hooks:
            if hook.get("failurePolicy") == "Fail" and _matches_creation(hook, group, resource):
                namespaces = await self._namespaces(hook)
                if namespaces:
                    return str(namespaces[0]["metadata"]["name"])
        return ""

    async def _namespaces(self, hook: Object) -> list[Object]:
        """Those that the webhook applies to."""
        selector = Selector.from_spec(hook.get("namespaceSelector"))
        return [
            namespace
            for namespace in await self._kube.list(NAMESPACE, labels=str(selector))
            if not is_terminating(namespace)
            and (not self._confined_to or namespace["metadata"]["name"] in self._confined_to)
        ]

    async def _post(self, path: str, obj: Object) -> ProbeResult:
        return await self._ask("POST", path, obj, "application/json")

    async def _ask(self, method: str, path: str, body: Object, content_type: str) -> ProbeResult:
        try:
            await self._dry_run(method, path, body, content_type)
        except ApiError as error:
            if result := _result_of(error, [hook["name"] for hook in self._hooks]):
                return result
            raise
        return ProbeResult()

    async def _dry_run(self, method: str, path: str, body: object, content_type: str) -> Object:
        answer = await self._kube.transport.request(
            method,
            path,
            params={"dryRun": "All"},
            body=json.dumps(body).encode(),
            headers={"Content-Type": content_type},
        )
        obj: Object = json.loads(answer)
        return obj


def _is_autoscaled(workload: Object) -> bool:
    """Whether the guard is sure to hold its count. Anyone else's label may outlive the HPA."""
    entries = dig(workload, "metadata", "managedFields", default=())
    marked_by_us = any(entry.get("manager") == _MARKER_FIELD_MANAGER for entry in entries)
    return marked_by_us and bool(dig(workload, "spec", "replicas"))


def _matches_creation(hook: Object, group: str, resource: str) -> bool:
    return any(
        "CREATE" in rule["operations"]
        and group in rule["apiGroups"]
        and resource in rule["resources"]
        for rule in hook.get("rules") or ()
    )


def _operations_on(hook: Object, resource: Resource) -> set[str]:
    """Those of CREATE and UPDATE that the webhook takes, for a resource that it names."""
    kind = resource.kind
    # No Secret is read, and a namespace is selected by its own labels.
    if kind in (SECRET, NAMESPACE) or "list" not in resource.verbs:
        return set()
    operations = {
        operation
        for rule in hook.get("rules") or ()
        if resource.plural in rule["resources"]
        and {kind.group, "*"} & set(rule["apiGroups"])
        and {kind.version, "*"} & set(rule["apiVersions"])
        for operation in rule["operations"]
    }
    return {each for each in ("CREATE", "UPDATE") if operations & {each, "*"}}


def _unused_name() -> str:
    return f"oarlock-doctor-{secrets.token_hex(4)}"
