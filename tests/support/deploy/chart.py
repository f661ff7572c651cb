"""Rendering the chart."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.host.settings_loader import load_settings
from oarlock.runtime.serving import find_controller
from oarlock.sandbox import tools
from oarlock.sandbox.manifests import COMPONENTS
from oarlock_gateway.settings import GatewaySettings
from oarlock_issuer.settings import IssuerSettings

CHART = COMPONENTS.parent
SYSTEM = "oarlock-system"
AS_IN_A_CLUSTER = "--api-versions=batch/v1/Job"
WEBHOOKS = [kind.name for kind in WEBHOOK_KINDS.values()]
ADMISSION = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
RBAC_KINDS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


def helm(*arguments, values=None, check=True, chart=CHART):
    """With `values`, the chart is the last argument."""
    given = [] if values is None else [str(chart), "--values=-"]
    command = [tools.ensure("helm"), *arguments, *given]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert not (check and result.returncode), result.stderr
    return result


def template(values=None, *flags, namespace=SYSTEM, release="oarlock", chart=CHART):
    arguments = ["template", release, f"--namespace={namespace}", *flags]
    return helm(*arguments, values=values or {}, chart=chart).stdout


def render(values=None, *flags, **names):
    documents = yaml.load_all(template(values, *flags, **names), yaml.CSafeLoader)
    return [document for document in documents if document]


def of_kind(objects, *kinds):
    return [obj for obj in objects if obj["kind"] in kinds]


def named(objects, kind, name):
    (found,) = (obj for obj in of_kind(objects, kind) if obj["metadata"]["name"] == name)
    return found


def rights(objects, account):
    """What a ServiceAccount is granted, as (namespace, group, resource, name, verb)."""
    return {
        (binding["metadata"].get("namespace") or "", group, resource, name, verb)
        for binding in of_kind(objects, "ClusterRoleBinding", "RoleBinding")
        if any(subject["name"] == account for subject in binding["subjects"])
        for rule in named(objects, binding["roleRef"]["kind"], binding["roleRef"]["name"])["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }


def pod_of(objects, name, kind="Deployment"):
    return named(objects, kind, f"oarlock-{name}")["spec"]["template"]["spec"]


def settings_type(name):
    own = {"gateway": GatewaySettings, "issuer": IssuerSettings}
    return own.get(name) or find_controller(name).settings_type


def settings_of(objects, name):
    """As its process would read them."""
    arguments = pod_of(objects, name)["containers"][0]["args"][2:]
    expanded = [re.sub(r"\$(\$)|\$\(\w+\)", lambda m: m[1] or "10.0.0.1", a) for a in arguments]
    return load_settings(settings_type(name), expanded, {})


def with_released_values(directory):
    """A copy of the chart, as `helm upgrade --reuse-values` sees it after the first release."""
    copy = shutil.copytree(CHART, directory / "oarlock")
    shutil.copy(Path(__file__).with_name("released_values.yaml"), copy / "values.yaml")
    return copy


def dashboard_of(objects):
    (text,) = named(objects, "ConfigMap", "oarlock-dashboard")["data"].values()
    return json.loads(text)
