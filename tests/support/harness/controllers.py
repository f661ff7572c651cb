"""Makes a controller of one function, whose keys are the ConfigMaps with the label `job`."""

from oarlock import Controller, Root
from oarlock.keys import CONFIG_MAP
from tests.support.harness.objects import config_map

KEY = "default/job"


def job(name="job", **data):
    return config_map(name, data, labels={"job": "yes"})


def controller(reconcile, **members):
    declared = {"name": "jobs", "main_kind": CONFIG_MAP, "roots": (Root(CONFIG_MAP, "job"),)}
    return type("Jobs", (Controller,), {**declared, "reconcile": reconcile, **members})


def in_default(obj):
    return {**obj, "metadata": {**obj["metadata"], "namespace": "default"}}
