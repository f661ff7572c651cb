"""Turns what the API server says of a manifest into faults that name a field, and no secret."""

import re
from typing import NamedTuple

from oarlock.keys import Object, is_name, is_namespace
from oarlock.kube import ApiError

WITHHELD = "the API server's words are not shown, since they may quote the Secret"

_UNKNOWN_FIELD = re.compile(r'unknown field "([^"]+)"')
_WRONG_TYPE = re.compile(
    r"cannot unmarshal (\w+)[^:]* into Go struct field \w*\.(\S+) of type (\S+)"
)
_NOT_ALLOWED = re.compile(r'User "[^"]*" cannot \w+ resource "secrets"')
_WEBHOOK = re.compile(r'admission webhook "[\w.-]+" denied the request')
_WEBHOOK_FIELD = re.compile(r"denied the request: .*?\b((?:spec|metadata)(?:\.\w+|\[[^]]*\])+)")
_ECHOED_OBJECT = re.compile(r'Invalid value: "(\{|map\[).*[]}]": ', re.DOTALL)
_MALFORMED_PATCH = re.compile(
    "failed to (create typed patch|convert new object)|strict decoding error|merge key|patch list"
    "|setElementOrder|cannot (unmarshal|convert|restore)|unrecognized type|list element types"
)
"""The API server answers these with 500, as it does its own failures."""


class Fault(NamedTuple):
    field: str
    """Such as `spec.replicas`. Empty if no field is at fault, or the server names none."""
    message: str


def faults_in(error: ApiError, *, secret: bool) -> list[Fault]:
    faults = _faults_in(error, secret)
    if secret:  # a slip such as `{password:hunter2}` makes a value part of a key
        return [Fault(re.split(r"[^\w.]", field)[0], message) for field, message in faults]
    return faults


def _faults_in(error: ApiError, secret: bool) -> list[Fault]:
    # The refusal of a patch quotes the whole patched object.
    message = _ECHOED_OBJECT.sub("", error.message)
    if "strict decoding error" in message and (fields := _UNKNOWN_FIELD.findall(message)):
        return [Fault(field, "there is no such field") for field in fields]
    if wrong := _WRONG_TYPE.search(message):
        return [Fault(wrong[2], f"expected {wrong[3]}, and got {wrong[1]}")]
    causes = [cause for cause in error.causes if cause.get("field") not in (None, "", "patch")]
    if secret:
        known = _NOT_ALLOWED.search(message) or _WEBHOOK.search(message)
        summary = known[0] if known else f"{error.reason or error.code}; {WITHHELD}"
        return [Fault(cause["field"], summary) for cause in causes] or [Fault("", summary)]
    if causes:
        return [Fault(cause["field"], cause.get("message") or message) for cause in causes]
    named = _WEBHOOK_FIELD.search(message)
    return [Fault(named[1] if named else "", message)]


def is_no_verdict(error: ApiError) -> bool:
    """Whether the request failed for a reason that says nothing about the object."""
    if _WEBHOOK.search(error.message) or _MALFORMED_PATCH.search(error.message):
        return False
    return error.code in (408, 429) or error.code >= 500


def faults_in_metadata(metadata: Object) -> list[Fault]:
    """What kubectl refuses before it asks the API server."""
    name, namespace = metadata.get("name"), metadata.get("namespace")
    faults = []
    if not name:
        generated = (
            "; `kubectl apply` takes no generateName" if metadata.get("generateName") else ""
        )
        faults.append(Fault("metadata.name", f"it is required{generated}"))
    elif not (isinstance(name, str) and is_name(name)):
        faults.append(Fault("metadata.name", "it must be text, with no slash"))
    if namespace and not (isinstance(namespace, str) and is_namespace(namespace)):
        faults.append(Fault("metadata.namespace", "it cannot be a namespace's name"))
    for field in ("labels", "annotations"):
        entries = metadata.get(field) or {}
        if not isinstance(entries, dict):
            faults.append(Fault(f"metadata.{field}", "it must be a map"))
            continue
        faults += [
            Fault(f"metadata.{field}[{key}]", "it must be text: put the value in quotes")
            for key, value in entries.items()
            if not isinstance(value, str | None)
        ]
    return faults
