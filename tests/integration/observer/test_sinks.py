"""The sinks for particular services in a running observer: kills, secrets, a real Alertmanager."""

import json
import re
import signal
from contextlib import ExitStack, suppress
from datetime import timedelta
from urllib.parse import quote

import pytest
import urllib3

from oarlock import times
from oarlock.errors import OarlockError
from oarlock.testing import eventually
from oarlock.v1 import observer_pb2 as pb
from tests.support.observer import services
from tests.support.observer.alertmanager import Alertmanager, needs_alertmanager
from tests.support.observer.builders import AWKWARD
from tests.support.observer.crashing_sinks import POINTS
from tests.support.observer.endpoint import NEVER, Endpoint
from tests.support.observer.observers import event, write_routes
from tests.support.observer.services import TOKEN
from tests.support.observer.syslog_server import SyslogServer

pytestmark = pytest.mark.slow

CRASHING = "tests.support.observer.crashing_sinks:CrashingSinks"


class Alerts:
    def __init__(self):
        self.stored = []

    def __call__(self, request):
        self.stored += request.json
        return 200


class Services(ExitStack):
    """A server for each sink, and the receivers that send to them."""

    def __init__(self):
        super().__init__()
        self.stores = {
            "slack": services.Slack(),
            "teams": services.Teams(),
            "opsgenie": services.Opsgenie(),
            "loki": services.Loki(times.now),
            "alertmanager": Alerts(),
        }
        self.endpoints = {name: self.enter_context(Endpoint()) for name in self.stores}
        self.answer_normally()
        url = {name: endpoint.url for name, endpoint in self.endpoints.items()}
        keys = {
            "slack": {"url": url["slack"] + services.Slack.path, "token": TOKEN, "channel": "#ops"},
            "teams": {"endpoint": url["teams"] + services.WORKFLOW},
            "opsgenie": {"URL": url["opsgenie"], "apiKey": TOKEN},
            "loki": {"url": url["loki"], "username": "me", "password": TOKEN},
            "alertmanager": {"url": url["alertmanager"], "headers": {"X-Key": TOKEN}},
        }
        self.receivers = {name: {name: keys[name] | {"timeout": "1h"}} for name in keys}
        for network in ("tcp", "udp"):
            server = self.stores[network] = self.enter_context(SyslogServer(network))
            block = {"network": network, "address": server.address, "timeout": "1h"}
            self.receivers[network] = {"syslog": block}

    def answer_normally(self):
        for name, endpoint in self.endpoints.items():
            endpoint.answer = self.stores[name]

    def copies_of(self, message):
        """By receiver."""
        return {
            name: sum(message in json.dumps(entry) for entry in list(store.stored))
            for name, store in self.stores.items()
        }


@pytest.fixture
def servers():
    with Services() as running:
        yield running


def counted(pair):
    address = pair.sandbox.process(pair.name).settings["probe-address"]
    metrics = urllib3.request("GET", f"http://{address}/metrics", timeout=90).data.decode()
    values = re.findall(r"^oarlock_observer_matched_records_total\S+ (\S+)$", metrics, re.MULTILINE)
    return sum(map(float, values))


def wait_for_all(pair, names, fact, value):
    def reached():
        details = pair.details()
        facts = {name: details[f"receiver.{name}.{fact}"] for name in names}
        assert facts == dict.fromkeys(names, value)

    eventually(reached)


@pytest.mark.timeout(600)
def test_a_kill_at_any_point_loses_nothing_in_any_sink(sandbox, namespace, pair, servers):
    receivers = servers.receivers | {"counter": {"prometheus": {}}}
    pair.start(receivers, target=CRASHING)
    pair.wait_synced()
    order, messages = pair.directory / "crash-at", []

    def happen():
        messages.append(f"happening-{len(messages)}.")
        name = f"e{len(messages)}"
        sandbox.api.create(event(name, namespace, name, message=messages[-1]))

    def everywhere():
        wait_for_all(pair, receivers, "delivered", str(len(messages)))
        eventually(lambda: all(all(servers.copies_of(each).values()) for each in messages))

    for point in POINTS:
        sandbox.stop(pair.name, how=signal.SIGKILL)
        order.write_text(point)
        happen()
        happen()
        with suppress(OarlockError):  # it may be dead before it is ready
            sandbox.start(pair.name)
        eventually(order.with_name(point).exists)
    with sandbox.stopped(pair.name, how=signal.SIGKILL):
        order.unlink()
    everywhere()
    first = servers.copies_of(messages[0])
    assert (first.pop("loki"), first.pop("opsgenie")) == (1, 1)  # these absorb a repeat
    assert min(first.values()) >= 2
    assert counted(pair) == len(messages)  # what no commit covered is counted again, once

    # Now the servers are sent a record, and the observer dies before they take it.
    before = len(servers.stores["slack"].stored)
    for endpoint in servers.endpoints.values():
        endpoint.script.append(NEVER)
    servers.stores["tcp"].script.append("hang")
    happen()
    waiting = [*servers.endpoints.values(), servers.stores["tcp"]]
    eventually(lambda: not any(server.script for server in waiting))
    wait_for_all(pair, ["counter"], "delivered", str(len(messages)))
    with sandbox.stopped(pair.name, how=signal.SIGKILL):
        assert {name for name, n in servers.copies_of(messages[-1]).items() if n} <= {"udp"}
    everywhere()
    assert len(servers.stores["slack"].stored) == before + 1  # and nothing that was committed
    assert counted(pair) == 0  # a reset, as Prometheus expects of a restart

    happen()
    everywhere()
    changed = {"counter": {"prometheus": {"maxSeries": 50}}, "new": {"stdout": {}}}
    staged = write_routes(pair.directory / "staged.yaml", receivers | changed)
    staged.replace(pair.directory / "routes.yaml")
    eventually(lambda: "receiver.new.state" in pair.details())
    happen()
    everywhere()
    assert counted(pair) == 2


def test_no_token_is_shown_when_every_service_repeats_it(sandbox, namespace, pair, servers):
    def echoing(status):
        def answer(request):
            sent = [request.headers.get(name, "") for name in ("Authorization", "X-Key")]
            return services.slack_error(f"echo {sent} {request.target}", status=status)

        return answer

    names, shown = list(servers.endpoints), []
    pair.start(servers.receivers, log_level="debug")
    pair.wait_synced()
    for endpoint in servers.endpoints.values():
        endpoint.answer = echoing(503)
    sandbox.api.create(event("e", namespace))
    for status, fact, value in ((503, "state", "retrying"), (400, "dead_letters", "1")):
        for endpoint in servers.endpoints.values():
            endpoint.answer = echoing(status)
        wait_for_all(pair, names, fact, value)
        shown.append(str(sandbox.status(pair.name)))
    shown.append(str(pair.stub.ListDeadLetters(pb.ListDeadLettersRequest(), timeout=90)))
    shown.append(sandbox.log_path(pair.name).read_text())
    basic = servers.endpoints["loki"].requests[0].headers["Authorization"].split()[1]
    for text in shown:
        assert text.count("[hidden]") >= len(names)
        assert not re.search(f"s3cr3t|s1gn4tur3|{re.escape(basic)}", text)

    servers.answer_normally()
    pair.stub.ReplayDeadLetters(pb.ReplayDeadLettersRequest(), timeout=90)
    wait_for_all(pair, names, "delivered", "1")


@needs_alertmanager
def test_a_real_alertmanager_groups_and_silences_by_our_labels(
    sandbox, namespace, pair, endpoint, tmp_path
):
    def happen(name, reason, **fields):
        sandbox.api.create(event(name, namespace, name, reason=reason, type="Warning", **fields))

    def notified():
        """The objects that have been paged for, by the labels of their group."""
        groups = {}
        for body in [request.json for request in endpoint.requests]:
            firing = {
                each["labels"]["name"] for each in body["alerts"] if each["status"] == "firing"
            }
            group = body["groupLabels"]
            groups.setdefault((group["alertname"], group["namespace"]), set()).update(firing)
        return groups

    group_by = ["alertname", "namespace"]
    with Alertmanager(tmp_path / "am", sandbox.ports.reserve(), endpoint.url, group_by) as server:
        replicas = [f"http://{sandbox.ports.reserve()}", server.url]  # the first never starts
        keys = {"url": replicas, "labels": {"team": '{{ .Action | default "shop" }}'}}
        keys["generatorURL"] = '{{ if eq .Reason "BadLink" }}not a URL{{ end }}'
        pair.start({"pager": {"alertmanager": keys}})
        pair.wait_synced()

        # A backlog that is late, and has been through a kill, still pages.
        yesterday = times.format_time(times.now() - timedelta(days=1))
        happen("web-1", "BackOff", lastTimestamp=yesterday)
        happen("web-2", "BadLink")
        happen("web-3", AWKWARD, message=AWKWARD)
        wait_for_all(pair, ["pager"], "backlog", "3")
        with sandbox.stopped(pair.name, how=signal.SIGKILL):
            server.start()
            matchers = [{"name": "team", "value": "batch", "isRegex": False}]
            until = times.format_time(times.now() + timedelta(hours=1))
            silence = {"matchers": matchers, "startsAt": yesterday, "endsAt": until}
            server.ask("POST", "silences", silence | {"createdBy": "test", "comment": "test"})
        happen("job-1", "BackOff", action="batch")
        happen("web-4", "BackOff")

        expected = {("BackOff", namespace): {"web-1", "web-4"}, (AWKWARD, namespace): {"web-3"}}
        eventually(lambda: notified() == expected)
        alerts = server.ask("GET", "alerts?filter=" + quote('alertname="BackOff"'))
        assert {alert["labels"]["name"]: alert["status"]["state"] for alert in alerts} == {
            "web-1": "active",
            "job-1": "suppressed",
            "web-4": "active",
        }
        wait_for_all(pair, ["pager"], "dead_letters", "1")
