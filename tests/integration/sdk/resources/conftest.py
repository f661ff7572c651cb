import pytest

from oarlock import Service, ServiceSettings
from oarlock.kube import Kube
from oarlock.objects import is_true
from oarlock.resources.crd import crd_of
from oarlock.testing import eventually
from tests.support.typed_kinds import Policy, Site, site

CRD = "CustomResourceDefinition.apiextensions.k8s.io"


@pytest.fixture(scope="module")
def sandbox(module_sandbox_factory):
    sandbox = module_sandbox_factory(services=[], gateways=0)
    for resource in (Site, Policy):
        name = sandbox.api.create(crd_of(resource))["metadata"]["name"]
        eventually(lambda name=name: is_true(sandbox.api.get(CRD, name), "Established"))
        eventually(lambda resource=resource: sandbox.api.list(resource.KIND) == [])
    return sandbox


@pytest.fixture
def create_site(sandbox, namespace):
    def create(name="web", **spec):
        return sandbox.api.create(site(**spec) | {"metadata": {"name": name}}, namespace)

    return create


@pytest.fixture
async def service(sandbox):
    kube = await Kube.connect(sandbox.kubeconfig, "", manager="oarlock-sites")
    yield Service("sites", "sites", ServiceSettings(), kube)
    await kube.close()
