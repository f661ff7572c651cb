"""`oarlock routes`, and the reload behind it, as a user meets them."""

import json
import subprocess

import pytest

from oarlock.testing import eventually
from tests.support.cli.user import OARLOCK, User
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.observers import Pair, event, read_lines, write_routes

pytestmark = pytest.mark.slow

VALUES = """\
config:
  route:
    match:
      - {reason: "*BackOff*", receiver: pager}
      - {receiver: log}
  receivers:
    - {name: pager, webhook: {endpoint: "${PAGER_URL}"}}
    - {name: log, stdout: {layout: {text: "{{ .Reason }}"}}}
"""


def test_check_and_a_sample_need_no_cluster(tmp_path):
    user, path = User(), tmp_path / "values.yaml"
    path.write_bytes(VALUES.replace("\n", "\r\n").encode("utf-8-sig"))

    strictly = user.run("routes", "check", path)
    assert strictly.returncode == 1
    assert strictly.stdout.startswith(f"{path}:4: error: route.match[0].reason: '*BackOff*' is not")
    assert "add --exporter" in " ".join(strictly.stdout.split())

    command = [OARLOCK, "routes", "check", "-", "--exporter", "-o", "json"]
    piped = subprocess.run(
        command, input=path.read_bytes(), env=user.environment, capture_output=True
    )
    places = [(f["file"], f["line"], f["level"]) for f in json.loads(piped.stdout)["findings"]]
    assert piped.returncode == 0
    assert sorted(places) == [
        ("stdin", 4, "warning"),
        ("stdin", 7, "note"),
        ("stdin", 7, "warning"),
    ]

    assert user.run("routes", "check", path, "--exporter", "--strict").returncode == 1
    assert "No such file" in user.is_told(2, "routes", "check", tmp_path / "none.yaml")
    sampled = user.run("routes", "test", path, "--exporter", "--sample")
    assert (sampled.returncode, '{"text":"BackOff"}' in sampled.stdout) == (0, True)
    assert user.run("routes", "test", path).returncode == 1


def test_a_file_is_tried_on_the_history_and_loaded_with_no_restart(sandbox, namespace, tmp_path):
    api = sandbox.api

    def occur(name, **fields):
        api.create(event(name, namespace, about="web", kind="Service", **fields), namespace)
        eventually(lambda: name in [each.event.name for each in pair.query(source="event")])

    with Endpoint() as pager, Pair(sandbox, namespace, tmp_path) as pair:
        metadata = {"name": "web", "labels": {"team": "shop"}}
        spec = {"clusterIP": "None"}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
        api.create(service, namespace)
        address = sandbox.ports.reserve()
        pair.start(gateway={"controllers": f"observer={address}"}, address=address).wait_synced()
        user = User(KUBECONFIG=sandbox.kubeconfig, OARLOCK_GATEWAY=sandbox.address(pair.gateway))
        live, pid = pair.directory / "routes.yaml", sandbox.process(pair.name).pid
        occur("quiet")
        occur("loud", type="Warning")

        layout = {"text": "{{ .Message }}"}
        receivers = {
            "file": {"file": {"path": str(pair.file)}},
            "pager": {"webhook": {"endpoint": pager.url, "layout": layout}},
        }
        rules = [{"receiver": "file"}, {"type": "Warning", "receiver": "pager"}]
        draft = write_routes(tmp_path / "draft.yaml", receivers, {"match": rules})
        eventually(lambda: user.run("receivers").returncode == 0)
        tried = user.json("routes", "test", draft, "-n", namespace, "--since", "1h")
        assert [each["records"] for each in tried["receivers"]] == [2, 1]
        assert tried["receivers"][1]["examples"][0]["body"] == '{"text":"loud"}'
        assert user.json("routes", "test", draft, "--until", "1h")["records"] == 0
        assert pager.requests == []

        # The new rule needs a look-up that the first file did not.
        rules[1]["labels"] = {"team": "shop"}
        before = pair.details()["routes.sha256"]
        write_routes(draft, receivers, {"match": rules}).replace(live)
        eventually(lambda: pair.details()["routes.sha256"] != before)
        occur("paged", type="Warning")
        eventually(lambda: pager.requests)

        good = live.read_text()
        live.write_text(good.replace('"Warning"', '"*Warning"').replace("endpoint", "url"))
        eventually(lambda: "the routes file" in user.run("status").stdout)
        refused = user.json("routes", "status")
        assert (refused["state"], len(refused["faults"])) == ("refused", 3)
        assert sandbox.metrics(pair.name).value("oarlock_observer_routes_refused") == 1
        occur("still-paged", type="Warning")
        eventually(lambda: len(pager.requests) > 1)

        live.write_text(good)
        eventually(lambda: user.run("routes", "status").returncode == 0)
        assert [each.json["text"] for each in pager.requests] == ["paged", "still-paged"]
        eventually(lambda: len(read_lines(pair.file)) == 4)
        assert sandbox.process(pair.name).pid == pid
