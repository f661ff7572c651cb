"""The ordered Watch feed."""

import json
from contextlib import contextmanager

import grpc
import pytest

from oarlock.testing import eventually
from oarlock.v1 import gateway_pb2 as pb
from tests.support.faults.api_proxy import ApiProxy
from tests.support.puppet.widgets import refusal


class Subscription:
    def __init__(self, call):
        self._changes = (change for response in call for change in response.changes)
        self.cursor = ""
        self.gap = None

    def take(self, count):
        """The next entries that are not bookmarks, each as its type and any value."""
        taken = []
        while len(taken) < count:
            change = next(self._changes)
            self.cursor = change.cursor or self.cursor
            name = pb.ChangeType.Name(change.type).removeprefix("CHANGE_TYPE_")
            if name == "LIST_BEGIN":
                self.gap = change.gap
            if change.object:
                taken.append(f"{name} {json.loads(change.object)['data']['value']}")
            elif name != "BOOKMARK":
                taken.append(name)
        return taken


@contextmanager
def following(widgets, cursor=""):
    request = pb.WatchRequest(kind="ConfigMap", namespace=widgets.namespace, cursor=cursor)
    call = widgets.sandbox.gateway().Watch(request, timeout=90)
    try:
        yield Subscription(call)
    finally:
        call.cancel()


def begin(widgets):
    """The cursor after the list of an empty namespace."""
    with following(widgets) as feed:
        assert feed.take(2) == ["LIST_BEGIN", "LIST_END"]
        assert feed.gap == ""
        return feed.cursor


def live_and_die(widgets):
    for value in "123":
        widgets.put_source("s", value)
    widgets.api.delete("ConfigMap", "s", widgets.namespace)
    return ["ADDED 1", "MODIFIED 2", "MODIFIED 3", "DELETED 3"]


def test_changes_arrive_in_order_and_unmerged_and_resume_anywhere(cluster, widgets):
    with following(widgets, begin(widgets)) as feed:
        life = live_and_die(widgets)
        assert feed.take(2) == life[:2]
    with following(widgets, feed.cursor) as feed:
        assert feed.take(2) == life[2:]


def test_a_new_gateway_catches_up_from_the_api_server_then_lets_that_watch_go(cluster, widgets):
    cursor = begin(widgets)
    with cluster.stopped("gateway"):
        life = live_and_die(widgets)
    with following(widgets, cursor) as feed:
        assert feed.take(4) == life
        widgets.put_source("s", "later")
        assert feed.take(1) == ["ADDED later"]
        account = {"account": "oarlock-gateway", "resource": "configmaps", "namespace": ""}
        eventually(lambda: len(cluster.audit.open_watches(**account)) == 1)


@pytest.mark.slow
def test_a_reader_that_the_buffer_has_left_behind_misses_nothing(cluster, widgets):
    with cluster.changed("gateway", {"feed-buffer-bytes": 1}):
        cursor = begin(widgets)
        life = live_and_die(widgets)
        with following(widgets, cursor) as feed:
            assert feed.take(4) == life
            assert live_and_die(widgets) == feed.take(4)


def test_changes_that_the_api_server_no_longer_has_become_a_marked_list(cluster, widgets):
    with ApiProxy(cluster) as proxy, proxy.in_front_of("gateway"):
        cursor = begin(widgets)
        with following(widgets, cursor) as feed:
            widgets.put_source("s", "seen")
            assert feed.take(1) == ["ADDED seen"]
            # Catch-up watches, with their short timeout, go on being refused.
            with proxy.answering(r"configmaps.*timeoutSeconds=4(&|$)", 410):
                with proxy.missing_states("v1/configmaps") as gone:
                    eventually(lambda: gone.hits)
                    widgets.put_source("s", "missed")
                assert feed.take(3) == ["LIST_BEGIN", "LISTED missed", "LIST_END"]
            assert "410" in feed.gap
            widgets.put_source("s", "seen again")
            assert feed.take(1) == ["MODIFIED seen again"]


@pytest.mark.slow
def test_a_cursor_ahead_of_this_gateway_repeats_nothing(cluster, widgets):
    with ApiProxy(cluster) as proxy, proxy.in_front_of("gateway"):
        prefix = begin(widgets).rstrip("0123456789").removesuffix(":")
        with proxy.stale("v1/configmaps"):
            version = widgets.put_source("s", "had")["metadata"]["resourceVersion"]
            request = pb.WatchRequest(
                kind="ConfigMap", namespace=widgets.namespace, cursor=f"{prefix}:{version}"
            )
            call = cluster.gateway().Watch(request, timeout=90)
            assert next(call).changes[0].type == pb.CHANGE_TYPE_BOOKMARK
        widgets.put_source("s", "new")
        assert Subscription(call).take(1) == ["MODIFIED new"]
        call.cancel()


def test_a_cursor_from_a_cluster_that_was_restored_becomes_a_marked_list(widgets):
    with following(widgets, begin(widgets) + "000") as feed:
        assert feed.take(2) == ["LIST_BEGIN", "LIST_END"]
        assert "ahead of the cluster" in feed.gap


def test_a_malformed_cursor_is_refused(widgets):
    with following(widgets, "12345") as feed:
        assert refusal(feed.take, 1).code() == grpc.StatusCode.INVALID_ARGUMENT
