"""The prometheus sink, as a scrape shows it."""

from collections import Counter
from datetime import timedelta

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from oarlock_observer.sinks.outgoing import Outgoing
from oarlock_observer.sinks.telemetry.prometheus import counters
from tests.support.observer.builders import AWKWARD

NAME = "oarlock_observer_matched_records_total"
BY_REASON = {"labels": {"why": "{{ .Reason }}"}}


@pytest.fixture(autouse=True)
def no_counts(monkeypatch):
    monkeypatch.setattr(counters, "by_receiver", {})
    monkeypatch.setattr(counters, "open_sinks", Counter())


@pytest.fixture
def count(sender):
    """The sink stays open, since a removed receiver's series go."""
    return lambda keys, *records, **options: sender.through(
        sender.make({"prometheus": keys}, **options), *records
    )


def scrape(name=NAME):
    """The values, by their labels' values in the order of the labels' names."""
    families = text_string_to_metric_families(generate_latest().decode())
    return {
        tuple(value for _, value in sorted(sample.labels.items())): sample.value
        for family in families
        for sample in family.samples
        if (sample.name, family.type) == (name, "counter")
    }


async def test_with_no_keys_it_counts_by_place_and_reason(sender, count):
    await count(None, sender.record(), sender.record(about={"name": "other"}))
    await count(BY_REASON, sender.record(reason=AWKWARD), name="second")
    assert scrape() == {
        ("Pod", "shop", "BackOff", "out", "event", "Warning"): 2,
        ("second", AWKWARD): 1,
    }


async def test_series_are_bounded_and_an_idle_one_makes_room(sender, count):
    keys = BY_REASON | {"maxSeries": 2}
    await count(keys, *(sender.record(reason=reason) for reason in ("a", "b" * 500, "c", "d")))
    assert scrape() == {("out", "a"): 1, ("out", "b" * 127 + "…"): 1, ("true", "out"): 2}
    for reason in "ac":
        sender.history.now += timedelta(hours=13)
        await count(keys, sender.record(reason=reason))
    assert scrape() == {("out", "a"): 2, ("out", "c"): 1}
    sender.history.now += timedelta(days=1)
    assert scrape() == {}


async def test_the_overflow_takes_no_room_from_other_series(sender, count):
    for reason in "abc":
        await count(BY_REASON | {"maxSeries": 1}, sender.record(reason=reason))
        sender.history.now += timedelta(hours=13 if reason == "a" else 11)
    assert scrape() == {("out", "c"): 1, ("true", "out"): 1}


async def test_counts_go_on_across_a_reload_that_keeps_the_labels(sender):
    old = sender.make({"prometheus": BY_REASON})
    await sender.through(old, sender.record())
    new = sender.make({"prometheus": BY_REASON | {"maxSeries": 5000}})
    await old.close()
    assert scrape() == {("out", "BackOff"): 1}
    await sender.through(new, sender.record())
    assert scrape() == {("out", "BackOff"): 2}
    await sender({"prometheus": {"labels": {"type": "{{ .Type }}"}}})
    assert scrape() == {("out", "Warning"): 1}
    await new.close()
    assert scrape() == {}


async def test_the_keys_of_the_exporters_forks_name_and_filter_it(sender, count):
    keys = {"eventsMetricsNamePrefix": "k8s_", "reasonFilter": {"Pod": ["BackOff"]}}
    records = [
        sender.record(),
        sender.record(reason="Pulled"),
        sender.record(about={"kind": "Job"}),
    ]
    result, _ = await count(BY_REASON | keys, *records)
    assert (scrape("k8s_matched_records_total"), len(result.delivered)) == (
        {("out", "BackOff"): 1},
        3,
    )


async def test_a_preview_or_a_failed_template_counts_nothing(sender, count):
    sink, record = sender.make({"prometheus": BY_REASON}), sender.record()
    shown = sink.preview(Outgoing(record, sink.options, sender.history.now))
    assert shown == NAME + '{receiver="out",why="BackOff"} +1'
    result, _ = await count({"labels": {"n": "{{ .Series.Count }}"}}, record)
    assert (result.delivered, list(result.refused), scrape()) == ([], [record.seq], {})
