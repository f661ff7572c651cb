"""Knative Services in each state: settled with a tag, on its way, and stuck on a crash."""

import asyncio

from oarlock.objects import condition, is_true
from oarlock.testing import eventually
from tests.support.revision.builders import on_node
from tests.support.revision.routes import KSVC, latest, to
from tests.support.revision.services import is_current, service

NAMESPACE = "storefront"
SANDBOX_OPTIONS = {"settings": {"revision": {"drain-period": "1s"}}}


async def fill(sandbox):
    sandbox.cluster.create_namespace(NAMESPACE)
    stories = (_checkout, _catalog, _recommendations, _images)
    await asyncio.gather(*(asyncio.to_thread(story, sandbox.api) for story in stories))


def release(api, namespace, name, version, *traffic, pods=2, **node):
    """`node` tells the simulated node what to do with the pods."""
    annotations = {"autoscaling.knative.dev/min-scale": str(pods), **on_node(**node)}
    template = {
        "metadata": {"annotations": annotations},
        "spec": {"containers": [{"image": f"registry.example/shop/{name}:{version}"}]},
    }
    api.apply(service(template, *traffic, name=name), namespace)


def wait_until(api, namespace, name, status):
    """Until its latest edit has given its condition Ready this status."""

    def has_it():
        found = api.get(KSVC, name, namespace)
        return is_current(found) and condition(found, "Ready")["status"] == status

    eventually(has_it)


def _settle(api, name, version, *traffic, **options):
    release(api, NAMESPACE, name, version, *traffic, **options)
    wait_until(api, NAMESPACE, name, "True")


def _checkout(api):
    crash = {"crash_loop": "1", "termination_message": "PAYMENTS_URL is not set"}
    _settle(api, "checkout", "4.1.0", pods=3)
    release(api, NAMESPACE, "checkout", "4.2.0", pods=3, **crash)
    wait_until(api, NAMESPACE, "checkout", "False")


def _catalog(api):
    _settle(api, "catalog", "2.7.3")
    release(api, NAMESPACE, "catalog", "2.8.0", ready_after="never")
    wait_until(api, NAMESPACE, "catalog", "Unknown")


def _recommendations(api):
    name = "recommendations"
    _settle(api, name, "1.0")
    _settle(api, name, "1.1")
    _settle(api, name, "2.0-rc1", to(f"{name}-00002"), latest(0, tag="next"))
    eventually(lambda: is_true(api.get("Revision", f"{name}-00003", NAMESPACE), "Active"))


def _images(api):
    _settle(api, "images", "0.9.4", pods=1)
