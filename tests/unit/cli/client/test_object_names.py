import pytest

from oarlock.keys import Kind
from oarlock.kube import Resource
from oarlock_cli.client.object_names import find_resource
from oarlock_cli.errors import DoesNotExist

RESOURCES = [
    Resource(Kind("Service", "", "v1"), "services", True, short_names=("svc",)),
    Resource(Kind("Deployment", "apps", "v1"), "deployments", True, short_names=("deploy", "rev")),
    Resource(Kind("Service", "serving.knative.dev", "v1"), "services", True, short_names=("ksvc",)),
    Resource(Kind("Rev", "example.com", "v1"), "revs", True),
]


@pytest.mark.parametrize(
    ("spelling", "kind"),
    [
        ("deploy", "Deployment.apps"),
        ("Deployment", "Deployment.apps"),
        ("deployments.apps", "Deployment.apps"),
        ("deployments.v1.apps", "Deployment.apps"),
        ("service", "Service"),
        ("service.serving", "Service.serving.knative.dev"),
        ("KSVC", "Service.serving.knative.dev"),
        ("rev", "Rev.example.com"),
    ],
)
def test_kubectls_spellings(spelling, kind):
    assert str(find_resource(RESOURCES, spelling).kind) == kind


@pytest.mark.parametrize(
    ("spelling", "hint"),
    [("deplyo", "did you mean deploy"), ("deploy.batch", "api-res"), ("zzz", "api-resources")],
)
def test_an_unknown_kind_gets_a_hint(spelling, hint):
    with pytest.raises(DoesNotExist, match=hint):
        find_resource(RESOURCES, spelling)
