"""A running Service, and a change to plan beside it. A plan exists only once it is asked for."""

import asyncio

import yaml

from oarlock.objects import condition
from oarlock.testing import eventually

NAMESPACE = "catalog-team"

_SERVICE = """\
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: catalog
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/class: hpa.autoscaling.knative.dev
        autoscaling.knative.dev/max-scale: "5"
    spec:
      containers:
      - image: registry.example/catalog:{version}
        resources:
          requests:
            cpu: 100m
"""
RUNNING, CHANGE = _SERVICE.format(version="1.4"), _SERVICE.format(version="1.5")


async def fill(sandbox):
    await asyncio.to_thread(_fill, sandbox.api)


async def submit(page, text=CHANGE, namespace=NAMESPACE, operation="Apply"):
    """From any address of the console, to whatever comes of the form."""
    await page.goto("/plan")
    await page.locator("#manifest").fill(text)
    await page.get_by_label("Default namespace").fill(namespace)
    await page.get_by_label("Operation").select_option(label=operation)
    await page.get_by_role("button", name="Plan", exact=True).click()
    await page.locator("#verdict, #plan-problem").wait_for()
    await page.wait_for_load_state()


def _fill(api):
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    api.create(yaml.safe_load(RUNNING), NAMESPACE)

    def is_ready():
        service = api.get("Service.serving.knative.dev", "catalog", NAMESPACE)
        return (condition(service, "Ready") or {}).get("status") == "True"

    eventually(is_ready, 120)
