"""Rendering the chart."""

import json
import subprocess

import yaml

from oarlock.sandbox import tools
from oarlock.sandbox.manifests import COMPONENTS

CHART = COMPONENTS.parent
SYSTEM = "oarlock-system"
AS_IN_A_CLUSTER = "--api-versions=batch/v1/Job"
RBAC_KINDS = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


def helm(*arguments, values=None, check=True):
    """With `values`, the chart is the last argument."""
    given = [] if values is None else [str(CHART), "--values=-"]
    command = [tools.ensure("helm"), *arguments, *given]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert not (check and result.returncode), result.stderr
    return result


def template(values=None, *flags, namespace=SYSTEM, release="oarlock"):
    return helm("template", release, f"--namespace={namespace}", *flags, values=values or {}).stdout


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
