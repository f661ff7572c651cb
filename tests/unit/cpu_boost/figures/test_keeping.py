"""The whole service on virtual time, from a pod's record to the stored figures."""

import base64
import gzip
from pathlib import Path
from random import Random

import pytest
from prometheus_client import REGISTRY

from oarlock import Context, Forbidden
from oarlock.objects import annotations
from oarlock.testing import Harness
from oarlock_cpu_boost.controller import CpuBoostController
from oarlock_cpu_boost.decide.figures import counting
from oarlock_cpu_boost.figures import metrics, recorder
from oarlock_cpu_boost.figures.recorder import Recorder
from oarlock_cpu_boost.figures.store import (
    encode_shard,
    read_shard,
    shard_index,
    shard_keys,
    write_shard,
)
from oarlock_cpu_boost.model.figures.record import RECORD, UNCOUNTED
from oarlock_cpu_boost.model.figures.stored import (
    BoostFigures,
    CountedPod,
    Ending,
    Shard,
    StartUp,
    Workload,
    WorkloadFigures,
)
from tests.support.cpu_boost.builders import boost, cpu_of, pod, seconds
from tests.support.cpu_boost.recorded import admitted, node_status, owned_by

CRD = Path(__file__).parents[4] / "deploy/chart/components/cpu-boost/crd.yaml"
SYSTEM = "oarlock-system"
BARE_PODS = shard_keys(SYSTEM)[shard_index(Workload("default", "Pod", ""))]


def harness(the_boost=None, **settings):
    return Harness(CpuBoostController, objects=[CRD, the_boost or boost()], settings=settings)


def create(h, the_pod=None, **options):
    h.apply(admitted(the_pod or pod(), h.get("StartupCPUBoost", "web"), h.now, **options))


def report(h, name="web", **status):
    h.patch("Pod", name, "default", {"status": node_status(h.get("Pod", name), **status)})


def figures(h):
    shards = map(read_shard, h.list("ConfigMap"))
    (found,) = [w for shard in shards for each in shard.boosts.values() for w in each.workloads]
    return found


def is_counted(h, name="web"):
    return UNCOUNTED not in annotations(h.get("Pod", name))


@pytest.mark.parametrize("restart_at", [None, *range(0, 40, 3)])
def test_a_pod_is_counted_once_whenever_the_service_restarts(restart_at):
    with harness(boost(duration=seconds(20))) as h:
        create(h)
        for second in range(45):
            if second == 2:
                report(h, started=2)
            if second == 9:
                report(h, started=2, ready=9)
            if second == restart_at:
                h.restart()
            h.advance("1s")
        found = figures(h)
        assert (found.boosted, found.endings) == (1, [Ending(20, 11)])
        assert ([each.seconds for each in found.start_ups], found.extra_core_seconds) == ([7], 5)
        assert list(annotations(h.get("Pod", "web"))) == [RECORD]


def test_a_pod_that_is_ready_only_after_its_revert():
    with harness(boost(duration=seconds(4))) as h:
        create(h)
        h.advance("30s")
        assert (cpu_of(h.get("Pod", "web")), is_counted(h)) == ("500m/1", False)
        report(h, started=1, ready=30)
        h.advance("10s")
        assert (figures(h).start_ups[0].seconds, figures(h).endings) == (29, [Ending(4, 0)])
        assert is_counted(h)


def test_a_pod_that_is_never_ready_stops_being_a_key_after_an_hour():
    with harness() as h:
        create(h, control=True)
        report(h, started=0)
        assert len(h.advance("59m")) < 10
        assert not is_counted(h)
        h.advance("2m")
        assert is_counted(h)
        assert figures(h).start_ups[0][:2] == (True, None)


def test_a_pod_that_is_deleted_while_boosted_has_cost_until_then():
    with harness() as h:
        create(h)
        report(h, started=0)
        h.advance("40s")
        h.delete("Pod", "web", "default")
        h.advance("10s")
        assert (figures(h).endings, figures(h).extra_core_seconds) == ([Ending(40, 0)], 10)


def test_a_boost_after_a_restart_adds_only_its_cost():
    with harness(boost(duration=seconds(20)), boost_on_restart=True) as h:
        create(h)
        report(h, started=0, ready=0)
        h.advance("2h")
        for restarts in (1, 2):
            report(h, started=7140 + 60 * restarts, restarts=restarts)
            h.advance("1m")
        found = figures(h)
        assert (found.boosted, found.restart_boosts, found.extra_core_seconds) == (1, 2, 15)
        assert (len(found.start_ups), len(found.endings), is_counted(h)) == (1, 1, True)


def test_a_burst_is_stored_in_batches_and_unmarked_after_its_reverts():
    with harness() as h:
        for number in range(100):
            create(h, pod(name=f"web-{number}"))
            report(h, f"web-{number}", started=0, ready=0)
        h.advance("1m")
        reasons = [write.reason.partition(":")[0] for write in h.writes]
        assert figures(h).boosted == len(figures(h).endings) == 100
        assert reasons.count("store the figures") == 1
        assert sum(write.key.kind.name == "Pod" for write in h.writes) == 300
        assert reasons[-100:] == ["it is counted in its boost's figures"] * 100


def test_an_observing_service_stores_and_unmarks_nothing():
    with harness(observe_only=True) as h:
        create(h, control=True)
        report(h, started=0, ready=0)
        h.advance("1m")
        assert (h.list("ConfigMap"), is_counted(h)) == ([], False)


def test_a_record_that_is_not_the_pods_own_counts_for_nothing():
    with harness() as h:
        h.apply(pod(annotations={RECORD: "{", UNCOUNTED: "pod"}))
        h.advance("1m")
        assert (h.list("ConfigMap"), is_counted(h)) == ([], True)


@pytest.mark.parametrize("data", [b"no gzip", gzip.compress(b'{"version":2,"boosts":[]}')])
def test_an_unreadable_shard_is_reported_and_left_alone_and_holds_up_no_revert(data):
    stored = {"figures.json.gz": base64.b64encode(data).decode()}
    metadata = {"name": BARE_PODS.name, "namespace": SYSTEM}
    with harness() as h:
        h.apply(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": stored}
        )
        create(h)
        report(h, started=0, ready=0)
        h.advance("2m")
        assert (cpu_of(h.get("Pod", "web")), is_counted(h)) == ("500m/1", False)
        assert h.get("ConfigMap", BARE_PODS.name, SYSTEM)["binaryData"] == stored
        assert f"{BARE_PODS.name} is unreadable" in h.attention[0].problem

        h.delete("ConfigMap", BARE_PODS.name, SYSTEM)
        h.advance("1m")
        assert (figures(h).boosted, is_counted(h), h.attention) == (1, True, [])


def refuse_patches(monkeypatch, reason):
    async def refusing(ctx, *arguments, **options):
        if reason in options["reason"]:
            raise Forbidden(403, {})
        return await patch(ctx, *arguments, **options)

    patch = Context.patch
    monkeypatch.setattr(Context, "patch", refusing)


def test_pods_wait_ever_more_quietly_while_their_figures_cannot_be_stored(monkeypatch):
    with harness() as h:
        refuse_patches(monkeypatch, "store the figures")
        create(h, control=True)
        report(h, started=0, ready=0)
        h.advance("1h", limit=200)
        assert len(h.advance("1h", limit=200)) <= 6
        assert "cannot store them" in h.attention[0].problem

        monkeypatch.undo()
        h.advance("11m")
        assert (figures(h).control, is_counted(h), h.attention) == (1, True, [])


def test_a_mark_that_may_not_be_removed_holds_up_no_revert(monkeypatch):
    with harness(boost(duration=seconds(100))) as h:
        refuse_patches(monkeypatch, "no record of its own")
        stored = admitted(pod(), h.get("StartupCPUBoost", "web"), h.now)
        annotations(stored)[RECORD] = "{"
        h.apply(stored)
        h.advance("101s", failing_ok=True)
        assert cpu_of(h.get("Pod", "web")) == "500m/1"


def test_a_stream_of_pods_is_stored_every_ten_seconds(monkeypatch):
    times = []

    async def timed_write(ctx, *arguments):
        times.append(ctx.now)
        return await write_shard(ctx, *arguments)

    monkeypatch.setattr(recorder, "write_shard", timed_write)
    with harness() as h:
        for number in range(200):
            create(h, pod(name=f"web-{number}"), control=True)
            h.advance("200ms")
        assert round((times[-1] - times[-2]).total_seconds()) == 10
        h.advance("10s")
        assert figures(h).control == 200


def test_series_are_bounded_and_go_with_their_boost_as_its_figures_do(monkeypatch):
    def workloads():
        families = [each for each in REGISTRY.collect() if each.name == "oarlock_boost_pods"]
        return {s.labels["workload"] for family in families for s in family.samples}

    monkeypatch.setattr(metrics, "MAX_WORKLOADS", 2)
    with harness() as h:
        for name in "abcd":
            create(h, owned_by(pod(name=name), "Job", name), control=True)
            h.advance("5s")
        assert workloads() == {"Job/a", "Job/b", ""}
        h.delete("StartupCPUBoost", "web", "default")
        h.advance("10s")
        assert (workloads(), h.list("ConfigMap")) == (set(), [])


def test_a_full_shard_of_values_that_compress_badly_fits_in_a_config_map():
    random = Random(0)

    def text(length):
        return random.randbytes(length // 2).hex()

    def forged(length):
        return "".join(chr(random.randrange(32, 127)) for _ in range(length))

    def workload():
        return WorkloadFigures(
            workload=Workload(text(63), forged(63), forged(253)),
            policy=forged(64),
            start_ups=[
                StartUp(random.random() < 0.5, random.randrange(3600), text(6))
                for _ in range(counting.MAX_START_UPS)
            ],
            endings=[
                Ending(random.randrange(36000) / 10, random.randrange(36000) / 10)
                for _ in range(counting.MAX_ENDINGS)
            ],
        )

    shard = Shard(
        boosts={
            text(36): BoostFigures(boost=text(160), workloads=workloads)
            for _ in range(counting.MAX_WORKLOADS)
            for workloads in ([workload()], [])
        },
        pods={
            text(16): CountedPod(random.getrandbits(31), 7, random.getrandbits(31))
            for _ in range(counting.MAX_PODS)
        },
    )
    assert len(encode_shard(shard)) < 1 << 20


def test_a_record_with_a_boosts_uid_under_another_name_neither_counts_nor_harms():
    with harness() as h:
        create(h, control=True)
        h.advance("10s")
        misnamed = h.get("StartupCPUBoost", "web")
        misnamed["metadata"]["name"] = "other"
        h.apply(admitted(pod(name="odd"), misnamed, h.now, control=True))
        h.advance("10s")
        assert figures(h).control == 1


def test_a_boost_that_may_not_be_read_keeps_its_figures_and_holds_up_no_other(monkeypatch):
    async def forbid_web(self, ctx, key, uid):
        if key.name == "web":
            raise Forbidden(403, {})
        return await existing_boost(self, ctx, key, uid)

    existing_boost = Recorder._existing_boost
    with harness() as h:
        create(h, control=True)
        h.advance("10s")
        monkeypatch.setattr(Recorder, "_existing_boost", forbid_web)
        h.apply(boost(name="second"))
        h.apply(admitted(pod(name="b"), h.get("StartupCPUBoost", "second"), h.now, control=True))
        create(h, pod(name="c"), control=True)
        h.advance("10s")
        shard = read_shard(h.get("ConfigMap", BARE_PODS.name, SYSTEM))
        assert [each.workloads[0].control for each in shard.boosts.values()] == [1, 1]
