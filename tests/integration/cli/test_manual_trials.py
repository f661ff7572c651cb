"""The tasks that run Oarlock on the reader's machine, against a cluster that lacks it."""

import shutil

import pytest

from tests.support.cli.manual import TASKS, follow, shell_for, steps, without_helm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

LABEL = "resourcetemplate.karmada.io/retain-replicas"


@pytest.fixture
def cluster(sandbox_factory):
    cluster = sandbox_factory(services=[], gateways=0, tracing=False)
    cluster.cluster.create_namespace("shop")
    cluster.kubectl("create", "deployment", "web", "-n", "shop", "--image=registry.example/web:1")
    cluster.kubectl("autoscale", "deployment/web", "-n", "shop", "--max=3")
    return cluster


def test_trying_it_writes_nothing(cluster, tmp_path):
    page = without_helm(steps(TASKS / "try-without-writing.md"))

    assert "Stopped the sandbox" in follow(page, tmp_path, shell_for(cluster))

    assert list(tmp_path.iterdir()) == []
    assert cluster.api.get("Deployment", "web", "shop")["metadata"]["labels"] == {"app": "web"}


def test_moving_from_karmada_keeps_the_label_that_the_reader_took_over(cluster, tmp_path):
    shutil.copy(cluster.kubeconfig, tmp_path / "karmada.kubeconfig")
    for name in ("legacy", "forgotten"):
        cluster.kubectl("create", "deployment", name, "-n", "shop", "--image=registry.example/a:1")
        manager = "--field-manager=karmada-controller-manager"
        cluster.kubectl("label", "deployment", name, "-n", "shop", f"{LABEL}=true", manager)

    def only_the_forgotten_label_goes():
        found = cluster.api.list("Deployment", "shop")
        marked = {each["metadata"]["name"] for each in found if LABEL in each["metadata"]["labels"]}
        assert marked == {"legacy", "web"}

    page = steps(TASKS / "move-from-karmada.md")
    follow(page, tmp_path, shell_for(cluster), until=only_the_forgotten_label_goes)
