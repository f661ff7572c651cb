"""Following the manual's page on moving from kubernetes-event-exporter."""

import base64

import pytest

from oarlock.sandbox.control_plane import PYTHON_MODULE
from oarlock.testing import eventually
from tests.support.cli.manual import follow, shell_for, steps
from tests.support.cli.user import ROOT
from tests.support.deploy import chart
from tests.support.observer.observers import event, pod

CONFIG = """\
logLevel: warn
maxEventAgeSeconds: 60
cacheTTL: 1h
route:
  routes:
    - drop:
        - namespace: "*test*"
      match:
        - {namespace: shop, reason: Jammed, receiver: archive}
        - {namespace: shop, reason: Jammed, labels: {team: .+}, receiver: chat}
receivers:
  - name: archive
    webhook:
      endpoint: URL/archive
  - name: chat
    webhook:
      endpoint: URL/chat
      layout:
        text: "{{ .InvolvedObject.Labels.team | upper }}: {{ .Message }}"
"""


def install_exporter(sandbox, config):
    """Its objects, under their usual names. No container runs in the sandbox."""
    sandbox.cluster.create_namespace("monitoring")
    create = ("create", "--namespace=monitoring")
    sandbox.kubectl(
        *create, "configmap", "event-exporter-cfg", f"--from-literal=config.yaml={config}"
    )
    sandbox.kubectl(*create, "deployment", "event-exporter", "--image=exporter.example/exporter:1")


def run_as_installed(sandbox, directory, gateway_address):
    """Run the release's two processes with its accounts, its routes and its mode."""
    api = sandbox.api
    settings = chart.settings_of(api.list("Deployment", chart.SYSTEM), "observer")
    secret = api.get("Secret", "oarlock-observer-routes", chart.SYSTEM)
    routes = directory / "mounted.yaml"
    routes.write_bytes(base64.b64decode(secret["data"][settings.routes_file.name]))

    def run(name, module, own):
        token = sandbox.cluster.token(f"oarlock-{name}", chart.SYSTEM)
        own |= {
            "kubeconfig": sandbox.kubeconfig_for(token),
            "probe-address": sandbox.ports.reserve(),
        }
        sandbox.run(f"installed-{name}", [*PYTHON_MODULE, *module], own)

    address = sandbox.ports.reserve()
    gateway = {"address": gateway_address, "controllers": f"observer={address}"}
    run("gateway", ["oarlock_gateway"], gateway)
    observer = {"address": address, "gateway": gateway_address, "routes-file": routes}
    observer["database"] = directory / "history.db"
    observer["exporter-compatible"] = settings.exporter_compatible
    run("observer", ["oarlock", "observer"], observer)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_page_leads_from_the_exporter_to_the_same_deliveries(
    sandbox_factory, endpoint, tmp_path
):
    sandbox = sandbox_factory(services=[], gateways=0, tracing=False)
    api, gateway = sandbox.api, sandbox.ports.reserve()
    install_exporter(sandbox, CONFIG.replace("URL", endpoint.url))
    sandbox.cluster.create_namespace("shop")
    eventually(lambda: api.create(pod("web", {"team": "shop"}), "shop"))

    def jam(name):
        api.create(event(name, "shop", about="web", kind="Pod", reason="Jammed", count=1), "shop")

    shell = shell_for(sandbox) | {"OARLOCK_GATEWAY": gateway}
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    check, preview, install, *finish = steps(ROOT / "docs/tasks/move-from-event-exporter.md")

    jam("before")
    assert '"message":"before"' in follow([check, preview, install], tmp_path, shell)
    run_as_installed(sandbox, tmp_path, gateway)
    jam("after")
    api.patch("Event", "after", "shop", {"count": 2})
    jam("last")
    follow(finish, tmp_path, shell)

    def bodies(path):
        return [each.json for each in endpoint.requests if each.path == path]

    eventually(lambda: len(endpoint.requests) >= 4)
    assert bodies("/chat") == [{"text": "SHOP: after"}, {"text": "SHOP: last"}]
    after, last = bodies("/archive")
    assert (after["metadata"]["name"], after["count"], last["message"]) == ("after", 1, "last")
    assert after["involvedObject"]["labels"] == {"team": "shop"}
    assert api.get("Deployment", "event-exporter", "monitoring")["spec"]["replicas"] == 0
