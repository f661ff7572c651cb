"""Manifests of windows, freezes and approval by a person."""

import uuid
from datetime import UTC, datetime

import yaml

from oarlock.times import format_time
from tests.support.cli.user import ROOT


def every(cron, duration):
    return {"cron": cron, "duration": duration}


def between(start, end):
    """Each is a local time as text, or Unix seconds for a schedule in UTC."""

    def text(time):
        return time if isinstance(time, str) else f"{datetime.fromtimestamp(time, UTC):%FT%T}"

    return {"from": text(start), "until": text(end)}


def window(*periods, zone="UTC", name="window", **more):
    return {"name": name, "window": {"timeZone": zone, "periods": list(periods)}, **more}


def freeze(*periods, zone="UTC", name="freeze", **more):
    return {"name": name, "freeze": {"timeZone": zone, "periods": list(periods)}, **more}


def approval(valid_for="1h", *, name="on-call", **more):
    return {"name": name, "approval": {"validFor": valid_for}, **more}


def disruption_approval(pod, approver="ana", *, policy="db", **more):
    """For a pod as it is stored."""
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    return {
        "apiVersion": "oarlock.dev/v1alpha1",
        "kind": "DisruptionApproval",
        "metadata": {"generateName": f"{name}-"},
        "spec": {"policy": policy, "podName": name, "podUID": uid, "approver": approver, **more},
    }


def stored_approval(pod, created_at, *arguments, **more):
    """As the API server has it, if it was created at these Unix seconds."""
    created, uid = format_time(datetime.fromtimestamp(created_at, UTC)), str(uuid.uuid4())
    metadata = {"name": uid, "uid": uid, "creationTimestamp": created}
    return disruption_approval(pod, *arguments, **more) | {"metadata": metadata}


def approver_rules():
    """Those of the role oarlock-approver."""
    people = ROOT / "deploy/chart/components/transition-rule/people.yaml"
    return yaml.safe_load(people.read_text())["approver"]["rules"]
