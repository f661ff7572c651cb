"""Reading what `deploy/` holds for each component, and turning it into objects."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from oarlock.errors import InvalidInput
from oarlock.fields import dig
from oarlock.keys import Kind, Object

_PACKAGE = Path(__file__).resolve().parents[1]
DEPLOY = _PACKAGE / "_deploy" if (_PACKAGE / "_deploy").is_dir() else _PACKAGE.parents[1] / "deploy"
COMPONENTS = DEPLOY / "chart" / "components"
EXAMPLES = DEPLOY / "examples"

WEBHOOK_KINDS = {
    "mutating": "MutatingWebhookConfiguration",
    "validating": "ValidatingWebhookConfiguration",
}

_RBAC = "rbac.authorization.k8s.io"
_ANYTHING = {"apiGroups": ["*"], "resources": ["*"]}
_TRUSTED = {
    "rules": [{**_ANYTHING, "verbs": ["*"]}],
    "gatewayRules": [{**_ANYTHING, "verbs": ["get", "list", "watch"]}],
}
_CHART_KEYS = ("path", "matchExtraRules")
"""What a webhooks.yaml has beside the fields of a Kubernetes webhook."""
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def load_documents(path: Path) -> list[Object]:
    """The maps in a YAML or JSON file. A file that is not there has none."""
    try:
        documents = [doc for doc in yaml.load_all(path.read_bytes(), _LOADER) if doc is not None]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not all(isinstance(document, dict) for document in documents):
        raise InvalidInput(f"{path} must hold maps only")
    return documents


def examples() -> list[Object]:
    return [obj for path in sorted(EXAMPLES.glob("*.yaml")) for obj in load_documents(path)]


def crds_under(directory: Path) -> dict[str, Object]:
    """By name. Other files, templates and partial patches are passed over."""
    if not directory.is_dir():
        raise InvalidInput(f"there is no directory {directory} to take CRDs from")
    crds = {
        obj["metadata"]["name"]: obj
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() in (".yaml", ".yml", ".json")
        for obj in _objects_if_any(path)
        if (obj.get("apiVersion"), obj.get("kind"))
        == ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        and dig(obj, "spec", "names")
        and dig(obj, "metadata", "name")
    }
    if not crds:
        raise InvalidInput(f"found no CustomResourceDefinition under {directory}")
    return crds


def crd_kind(crd: Object) -> Kind:
    """At its first version."""
    spec = crd["spec"]
    return Kind(spec["names"]["kind"], spec["group"], spec["versions"][0]["name"])


def _objects_if_any(path: Path) -> Iterator[Object]:
    try:
        documents = load_documents(path)
    except InvalidInput:
        return
    for document in documents:
        yield from document.get("items") or () if document.get("kind") == "List" else [document]


class Component:
    """The gateway or a controller, and the directory of its manifests, all of them optional."""

    def __init__(self, name: str, directory: Path | None = None) -> None:
        self.name = name
        self.account = f"oarlock-{name}"
        self._directory = directory or COMPONENTS / name

    def crds(self) -> dict[str, Object]:
        return _by_name([self._directory / "crd.yaml"])

    def optional_crds(self) -> dict[str, Object]:
        """Those that it also runs without."""
        return _by_name(sorted(self._directory.glob("optional-crds/*.yaml")))

    def admission(self) -> list[Object]:
        """The admission policies, and their bindings, that guard the optional kinds."""
        return load_documents(self._directory / "admission.yaml")

    def settings(self, sandbox: Path) -> dict[str, Any]:
        return {
            name: value.replace("{dir}", str(sandbox)) if isinstance(value, str) else value
            for name, value in _load_map(self._directory / "sandbox.yaml").items()
        }

    def access(self, namespace: str, switched_on: Collection[str] = ()) -> Iterator[Object]:
        """Its ServiceAccount, roles and bindings. With no rbac.yaml, it may do anything.

        `switched_on` names settings, for which it also gets its `sandboxRules`.
        """
        text = (COMPONENTS / "common" / "rbac.yaml").read_text()
        common = yaml.load(text.replace("{name}", self.name), _LOADER)
        own: dict[str, Any] = _load_map(self._directory / "rbac.yaml") or _TRUSTED
        for setting in own.get("sandboxRules", {}).keys() & switched_on:
            own["rules"] += own["sandboxRules"][setting]
        yield service_account(self.account, namespace)
        for key, name, scope, account in (
            ("rules", self.account, "", self.account),
            ("namespaceRules", self.account, namespace, self.account),
            ("gatewayRules", f"oarlock-gateway-for-{self.name}", "", "oarlock-gateway"),
        ):
            rules = [*(common.get(key) or ()), *(own.get(key) or ())]
            yield from grant(name, rules, account, namespace, scope)

    def unbound_roles(self) -> Iterator[Object]:
        """A service's ClusterRoles for people, who are bound to them by an administrator."""
        for name, role in _load_map(self._directory / "people.yaml").items():
            head = {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole"}
            yield {**head, "metadata": {"name": f"oarlock-{name}"}, "rules": role["rules"]}

    def webhooks(self, address: str, ca_bundle: str) -> dict[str, Object]:
        """Its webhook configurations, by kind, pointing at an address."""

        def located(entry: Object) -> Object:
            client = {"url": f"https://{address}{entry.get('path', '')}", "caBundle": ca_bundle}
            webhook = {key: value for key, value in entry.items() if key not in _CHART_KEYS}
            if entry.get("matchExtraRules"):
                # The sandbox has no values to name custom kinds in, so it takes in every kind.
                anything = entry["rules"][0] | _ANYTHING | {"apiVersions": ["*"]}
                webhook["rules"] = [*entry["rules"], anything]
            return webhook | {"clientConfig": client}

        declared = _load_map(self._directory / "webhooks.yaml")
        return {
            kind: {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"name": self.account},
                "webhooks": [located(entry) for entry in declared[key]],
            }
            for key, kind in WEBHOOK_KINDS.items()
            if declared.get(key)
        }


def service_account(name: str, namespace: str) -> Object:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}


def grant(name: str, rules: list[Object], account: str, home: str, scope: str = "") -> list[Object]:
    """A role and its binding to the account in the namespace `home`. No scope means everywhere."""
    kind = "Role" if scope else "ClusterRole"
    head = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name, "namespace": scope}}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": home}],
    }
    return [{**head, "kind": kind, "rules": rules}, {**head, "kind": f"{kind}Binding", **binding}]


def _by_name(paths: list[Path]) -> dict[str, Object]:
    return {obj["metadata"]["name"]: obj for path in paths for obj in load_documents(path)}


def _load_map(path: Path) -> dict[str, Any]:
    return next(iter(load_documents(path)), {})
