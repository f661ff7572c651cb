"""Routes and sinks in a running observer."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from tests.support.observer.builders import AWKWARD
from tests.support.observer.endpoint import NEVER, Endpoint
from tests.support.observer.observers import Pair, event, pod, read_lines
from tests.support.observer.search_server import (
    CLOSED,
    EXPORTERS,
    READ_ONLY,
    SHARD_LIMIT,
    SearchServer,
)


def test_each_sink_goes_at_its_own_pace(sandbox, namespace, pair, endpoint):
    endpoint.answer = lambda request: 422 if request.json["reason"] == "Refused" else 200
    with Endpoint() as dead:
        dead.answer = lambda request: NEVER
        receivers = {
            "dead": {"webhook": {"endpoint": dead.url, "timeout": "1h"}},
            "picky": {"webhook": {"endpoint": endpoint.url}},
            "terminal": {"stdout": {}},
        }
        pair.start(receivers)
        message = (AWKWARD * 1200)[: 64 << 10]
        sandbox.api.create(event("a", namespace, reason="Refused"))
        sandbox.api.create(event("b", namespace, reason=AWKWARD, message=message))
        record = pair.wait_for("thing", AWKWARD)
        pair.wait_delivered()
        printed = eventually(lambda: sandbox.logs(pair.name, id=record.id))[0]
        posted = eventually(lambda: endpoint.requests[1])
        assert printed == posted.json == read_lines(pair.file)[1]
        assert (printed["message"], posted.headers["Idempotency-Key"]) == (message, record.id)
        eventually(lambda: dead.requests)
        assert pair.details()["receiver.dead.backlog"] == "2"

    def letters():
        return pair.stub.ListDeadLetters(pb.ListDeadLettersRequest(), timeout=90).dead_letters

    (letter,) = eventually(letters)
    assert (letter.receiver, letter.record.reason) == ("picky", "Refused")
    assert "answered 422" in letter.error
    endpoint.answer = lambda request: 200
    assert pair.stub.ReplayDeadLetters(pb.ReplayDeadLettersRequest(), timeout=90).replayed == 1
    eventually(lambda: pair.details()["receiver.picky.delivered"] == "2")
    assert not letters()


def test_a_signed_webhook_that_is_still_busy_gets_the_record_again(
    sandbox, namespace, pair, endpoint
):
    target = "/in?scope=%2Fevents&sig=ab%2Fcd"
    endpoint.script.append({"status": 409, "headers": {"Retry-After": "0"}})
    pair.start({"hook": {"webhook": {"endpoint": endpoint.url + target}}})
    sandbox.api.create(event("e", namespace))
    eventually(lambda: pair.details()["receiver.hook.delivered"] == "1")
    assert [request.target for request in endpoint.requests] == [target] * 2


def test_a_search_servers_refusals_cost_no_more_than_they_must(sandbox, namespace, pair, endpoint):
    old = {"dated-2020-01-01": READ_ONLY, "dated-2020-01-02": CLOSED}
    endpoint.answer = server = SearchServer({"exporters": EXPORTERS, **old})
    with Endpoint() as other:
        other.answer = full = SearchServer()
        full.creations += [SHARD_LIMIT] * 2
        indices = {
            "exporters": {"hosts": [endpoint.url], "index": "exporters"},
            "dated": {"hosts": [endpoint.url], "indexFormat": "dated-{2006-01-02}"},
            "full": {"hosts": [other.url], "index": "full"},
        }
        pair.start({name: {"elasticsearch": block} for name, block in indices.items()})
        for day in (1, 2):
            seen = f"2020-01-0{day}T12:00:00Z"
            sandbox.api.create(event(f"old-{day}", namespace, lastTimestamp=seen))
        sandbox.api.create(event("new", namespace, reason="New"))

        def settled():
            details = pair.details()
            facts = ("state", "delivered", "dead_letters")
            assert {n: [details[f"receiver.{n}.{fact}"] for fact in facts] for n in indices} == {
                "exporters": ["paused", "0", "0"],
                "dated": ["ok", "1", "2"],
                "full": ["ok", "3", "0"],
            }

        eventually(settled)
    assert "set index or indexFormat" in pair.details()["receiver.exporters.last_error"]
    assert (list(server.stored), full.mapped) == (pair.ids(reason="New"), ["full"])


def test_routes_match_a_subjects_labels_with_no_call_for_each_event(sandbox, namespace, pair):
    api, labels = sandbox.api, {"team": "shop"}
    metadata = {"name": "web", "labels": labels}
    spec = {"clusterIP": "None"}
    api.create(
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}, namespace
    )
    api.create(pod("web", labels), namespace)
    pair.start(route={"match": [{"labels": labels, "reason": "Noted", "receiver": "file"}]})
    subjects = [("Service", "other"), ("Pod", "other"), ("Service", "web"), ("Pod", "web")]
    for index, (kind, name) in enumerate(subjects):
        api.create(event(f"e{index}", namespace, name, kind))
    eventually(lambda: read_lines(pair.file)[1])
    assert [line["message"] for line in read_lines(pair.file)] == ["e2", "e3"]
    assert sandbox.audit.requests(account="oarlock-observer", namespace=namespace) == []


def test_a_bad_routes_file_stops_the_observer_with_its_place(sandbox, tmp_path):
    routes = tmp_path / "routes.yaml"
    routes.write_text("route:\n  drop:\n    - reasn: x\n")
    command = [sys.executable, "-m", "oarlock", "observer", f"--routes-file={routes}"]
    command += [f"--kubeconfig={sandbox.kubeconfig}", f"--database={tmp_path}/history.db"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (
        2,
        f"error: {routes}:3: route.drop[0].reasn: unknown key 'reasn'; did you mean reason?\n",
    )


def recur(api, namespace, counts):
    """One Event of 64 kB, once for each count."""
    if 1 in counts:
        api.create(event("big", namespace, message="x" * (64 << 10), count=1))
    for count in counts:
        api.patch("Event", "big", namespace, {"count": count})


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_memory_stays_flat_while_a_backlog_grows(sandbox, namespace, pair):
    pair.start({"dead": {"webhook": {"endpoint": f"http://{sandbox.ports.reserve()}"}}})
    status = Path(f"/proc/{sandbox.process(pair.name).pid}/status")

    def mebibytes_after(counts):
        recur(sandbox.api, namespace, counts)
        eventually(lambda: pair.details()["receiver.dead.backlog"] == str(counts[-1]))
        return int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) >> 10

    settled = mebibytes_after(range(1, 301))
    assert mebibytes_after(range(301, 1101)) - settled < 20  # for 50 MiB more of backlog
    assert pair.details()["receiver.dead.state"] == "retrying"


class OnSmallVolume(Pair):
    """The observer sees a tmpfs of 16 MiB, in a mount namespace that outlives its restarts."""

    def mount(self):
        volume = self.directory / "volume"
        volume.mkdir()
        script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && read _'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, volume]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = self.enter_context(subprocess.Popen(command, **pipes))
        assert self._holder.stdout.readline() == b"mounted\n"
        self.database = volume / "history.db"
        return Path(f"/proc/{self._holder.pid}/root{volume}")

    def command(self, component):
        enter = ["nsenter", f"--target={self._holder.pid}", "-U", "-m", "--preserve-credentials"]
        return enter * (component == "observer") + super().command(component)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_full_disk_is_reported_loses_nothing_and_is_recovered_from(sandbox, namespace, tmp_path):
    with OnSmallVolume(sandbox, namespace, tmp_path) as pair:
        filler = pair.mount() / "filler"
        pair.start()
        sandbox.api.create(event("before", namespace))
        stored = [pair.wait_for("thing", "Noted")]

        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(16 << 20))
        sandbox.api.create(event("during", namespace, reason="During"))
        for restart in (True, False):
            eventually(lambda: "the disk is full" in pair.details()["feed.Event.problem"])
            assert pair.details()["disk.state"].startswith("the disk is full: the volume of ")
            assert pair.query() == stored
            if restart:
                sandbox.stop(pair.name)
                with contextlib.suppress(OSError):  # whatever stopping has freed
                    filler.with_name("more").write_bytes(bytes(16 << 20))
                sandbox.start(pair.name)

        filler.unlink()
        pair.wait_for("thing", "During")
        pair.wait_delivered()
        assert pair.details()["disk.state"] == "ok"

        # Twice the volume: retention has to make room as fast as it is taken.
        recur(sandbox.api, namespace, range(1, 501))
        eventually(lambda: pair.query()[-1].event.count == 500)
        assert sandbox.status(pair.name).counters["pruned_records"] > 250
        assert pair.query(source="gap") == []
