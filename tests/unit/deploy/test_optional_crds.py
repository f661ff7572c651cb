"""The values that switch the optional CRDs, and what comes with those."""

import pytest

from oarlock.sandbox.manifests import Component
from tests.support.deploy import chart
from tests.support.deploy.chart import named, of_kind, render

SWITCHES = {"revision": "serviceCrds", "cpu-boost": "clusterCrd", "transition-rule": "policyCrds"}


def specs(objects):
    return {(obj["kind"], obj["metadata"]["name"]): obj["spec"] for obj in objects}


@pytest.mark.parametrize("released_values", [False, True], ids=["new values", "reused values"])
@pytest.mark.parametrize(
    ("crd", "switch", "has_optional"),
    [
        (True, None, True),
        (False, None, False),
        (True, False, False),
        (False, True, True),
    ],
)
def test_a_switch_follows_crd_unless_it_is_set(
    crd, switch, has_optional, released_values, tmp_path
):
    values = {name: {"crd": crd, value: switch} for name, value in SWITCHES.items()}
    source = chart.with_released_values(tmp_path) if released_values else chart.CHART
    objects = render(values | {"components": list(SWITCHES)}, chart=source)
    wanted = []
    for component in map(Component, SWITCHES):
        if crd:
            wanted += component.crds().values()
        if has_optional:
            wanted += [*component.optional_crds().values(), *component.admission()]
    assert specs(of_kind(objects, "CustomResourceDefinition", *chart.ADMISSION)) == specs(wanted)


@pytest.mark.parametrize(
    "values", [{"revision": {"serviceCrds": "no"}}, {"revision": {"policyCrds": True}}]
)
def test_a_switch_that_would_not_work_is_refused(values):
    assert "Crds" in chart.helm("template", "oarlock", values=values, check=False).stderr


def test_the_approver_s_role_is_given_to_nobody():
    objects = render()
    role = named(objects, "ClusterRole", "oarlock-approver")
    assert "approve" in role["rules"][0]["verbs"]
    assert not any("aggregate" in label for label in role["metadata"]["labels"])
    bindings = of_kind(objects, "ClusterRoleBinding", "RoleBinding")
    assert "oarlock-approver" not in {each["roleRef"]["name"] for each in bindings}


def test_an_extra_controller_named_approver_keeps_its_role_and_cannot_approve():
    objects = render({"extraControllers": {"approver": {"image": {"repository": "own"}}}})
    assert "approve" not in {verb for *_, verb in chart.rights(objects, "oarlock-approver")}
