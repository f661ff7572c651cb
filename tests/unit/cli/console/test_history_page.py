"""What the History page gathers from a real database."""

import pytest

from oarlock.rpc.access import CALLER, PermissionDenied
from oarlock_cli.console.pages.history import page
from oarlock_cli.console.visit import Store, Visit
from oarlock_cli.facts.history import account
from oarlock_cli.options import ClientOptions
from tests.support.observer.builders import at, pod
from tests.support.observer.history import History, servicer_of
from tests.support.observer.ownership import Reader, add_web, event_about


class Observer:
    """Stands for a session."""

    options = ClientOptions()

    def __init__(self, history):
        self._api = servicer_of(history)

    async def ask_service(self, controller, request, response_type):
        rpc = getattr(self._api, type(request).__name__.removesuffix("Request"))
        return await rpc(type(request).FromString(request.SerializeToString()), None)


@pytest.fixture
def history(tmp_path):
    opened = History(tmp_path / "history.db")
    yield opened
    opened.database.close()


async def show(history, **query):
    query = {"namespace": "shop", "from": at(0), "to": at(2000), **query}
    return await page.show(Visit(Observer(history), Store(), "/history", query))


def subjects(view):
    return {line.subject for line in view.values["told"]}


async def test_one_who_may_list_only_events_reads_them_and_is_told_why_there_are_no_lanes(history):
    add_web(history)
    history.add(event_about("Pod", "web-a-1", "v1"))
    CALLER.set(Reader("Event"))
    view = await show(history)
    assert "may not list Pod" in view.values["chart"].message
    assert [line.words for line in view.values["told"]] == ["Event BackOff: Back-off restarting"]


async def test_the_page_fails_if_neither_part_can_be_shown(history):
    CALLER.set(Reader())
    with pytest.raises(PermissionDenied):
        await show(history)


async def test_a_filter_finds_entries_from_before_the_cut(history, monkeypatch):
    monkeypatch.setattr(account, "MOST_RECORDS", 4)
    history.add(pod(name="early"), *(pod(name=f"web-{number}") for number in range(3)))
    view = await show(history)
    assert view.values["account"].cut
    assert subjects(view) == {"2 pods"}
    assert subjects(await show(history, q="ear")) == {"pod/early"}


async def test_a_namespaces_summary_begins_with_its_failures(history):
    add_web(history)
    history.add(event_about("Pod", "web-a-1", "v1", second=1500))
    summary = (await show(history)).values["account"].summary
    for sentence, words in zip(summary, ["not ready", "BackOff", "web created"], strict=True):
        assert words in sentence.text


async def test_a_namespace_as_an_object_leads_to_its_own_history(history):
    redirect = await show(history, namespace="", kind="Namespace", name="shop")
    assert redirect.address.startswith("/history?namespace=shop&from=")


@pytest.mark.parametrize(
    ("query", "has_flag", "lacks"),
    [
        ({}, False, []),
        ({"warnings": "1"}, True, []),
        ({"q": "web", "source": "pod"}, False, ["by name", "by kind of entry"]),
        ({"warnings": "1", "kind": "Deployment.apps", "name": "web"}, False, ["for warnings"]),
    ],
)
async def test_a_filter_is_in_the_command_or_is_said_not_to_be(history, query, has_flag, lacks):
    add_web(history)
    CALLER.set(Reader("Pod", "Event", "Deployment", "ReplicaSet"))
    values = (await show(history, **query)).values
    assert ("--warnings" in values["command"], values["command_lacks"]) == (has_flag, lacks)
