"""Controllers that Oarlock knows nothing of."""

import re
import ssl
import sys
from pathlib import Path

from oarlock.testing import eventually
from oarlock.v1 import controller_pb2 as pb
from tests.support.puppet.widgets import controller_status

HERE = Path(__file__).parent
MANUAL = HERE.parents[2] / "docs/develop/writing-a-controller.md"


def test_the_manuals_example_works_as_written(cluster, widgets, tmp_path, monkeypatch):
    (tmp_path / "reloader.py").write_text(
        re.findall(r"(?s)```python\n(.*?)```", MANUAL.read_text())[0]
    )
    monkeypatch.syspath_prepend(tmp_path)
    cluster.add("reloader", "reloader:Reloader")
    key, labels = f"{widgets.namespace}/web", {"app": "web"}
    pod = {"containers": [{"name": "web", "image": "registry.example/web:1"}]}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "annotations": {"example.com/reload-on": "settings"}},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
    cluster.api.create(deployment, widgets.namespace)

    def checksum():
        template = cluster.api.get("Deployment", "web", widgets.namespace)["spec"]["template"]
        return template["metadata"]["annotations"]["example.com/checksum"]

    [failing] = eventually(lambda: controller_status(cluster, "reloader").failing_keys)
    assert failing.message == "there is no ConfigMap settings"
    widgets.put_source("settings", "one")
    first = eventually(checksum)
    widgets.put_source("settings", "two")
    eventually(lambda: checksum() != first)
    assert cluster.status("reloader", key).key_status == "its pods have the current settings"
    cluster.remove("reloader")


def test_a_controller_on_the_stubs_alone_gets_tracked_reads_and_pauses(cluster, widgets):
    address = cluster.ports.reserve()
    [authority] = cluster.api.tls.get_ca_certs(binary_form=True)
    env = {
        "ADDRESS": address,
        "GATEWAY": cluster.address("gateway"),
        "SERVER": cluster.api.server,
        "AUTHORITY": ssl.DER_cert_to_PEM_cert(authority),
        "TOKEN": cluster.token("oarlock-puppet", cluster.system_namespace),
    }
    cluster.run("bare", [sys.executable, str(HERE / "bare_controller.py")], env=env)
    cluster.restart("gateway", {"controllers": [f"bare={address}"]})
    widgets.put("w", source="s")
    widgets.reaches("w", "absent")
    widgets.put_source("s", "read")
    widgets.reaches("w", "read")

    widgets.put("w", {"oarlock.dev/paused": "by hand"}, source="other")
    eventually(lambda: cluster.inspect("bare", widgets.key("w")).paused)
    result = cluster.trigger("bare", widgets.key("w"))
    assert (result.outcome, result.changed, result.dry_run) == (pb.OUTCOME_DONE, True, True)
    assert widgets.value("w") == "read"
