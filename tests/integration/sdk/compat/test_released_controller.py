"""A controller written against the first release, on a real gateway and API server."""

import pytest

from oarlock.testing import eventually

COPIER = {"copier": "tests.integration.sdk.compat.released_controller:Copier"}


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    return module_sandbox_factory(services=[], controllers=COPIER, tracing=False)


def config_map(name, annotations=None, **data):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def test_it_writes_when_dispatched_and_when_called_directly(sandbox, namespace):
    api, key = sandbox.api, f"{namespace}/source"
    api.create(config_map("source", {"example.com/copy-to": "copy"}, colour="red"), namespace)
    assert eventually(lambda: api.get("ConfigMap", "copy", namespace))["data"] == {"colour": "red"}
    assert sandbox.trigger("copier", key).summary == "dispatched"

    api.delete("ConfigMap", "copy", namespace)
    assert sandbox.reconcile("copier", key).summary == "called directly"
    assert api.get("ConfigMap", "copy", namespace)["data"] == {"colour": "red"}


def test_its_override_of_rival_makes_it_observe(sandbox):
    sandbox.api.create(config_map("another-copier"), sandbox.system_namespace)
    sandbox.restart("copier")
    assert sandbox.status("copier").observing_reason == "another copier runs"
    sandbox.api.delete("ConfigMap", "another-copier", sandbox.system_namespace)
    sandbox.restart("copier")
