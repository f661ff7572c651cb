"""`oarlock boosts`, on reports that the service's own code has made."""

from types import SimpleNamespace

import pytest

from oarlock.v1 import boosts_pb2 as pb
from oarlock_cli.errors import AccessDenied, DoesNotExist
from oarlock_cli.explain.boosts.drawing import draw
from oarlock_cli.explain.boosts.report import report
from oarlock_cli.options import ClientOptions
from oarlock_cpu_boost.model.figures.stored import Ending
from tests.support.cli.user import ROOT
from tests.support.cpu_boost.reports import figures, report_of, start_ups


def drawn(*boosts, namespace="shop", notes=(), **more):
    found = pb.ListBoostsResponse(boosts=boosts, notes=notes)
    return draw(found, namespace, ClientOptions(), **more).text().plain


def words(text):
    return " ".join(text.split())


def test_the_manual_shows_a_report_as_it_is_drawn():
    times = [15, 16, 17, 17, 18, 21] * 8
    checkout = figures(
        start_ups(times, [26, 28, 29, 29, 30, 33] * 2),
        "checkout",
        skipped={"Quota": 3},
        capped={"LimitRange": 2},
        endings=[Ending(seconds + 3, 1) for seconds in times],
        extra_core_seconds=976,
    )
    search = figures(
        start_ups([8, 9, 9, 10, 9, 11, 9], [14, 15]),
        "search",
        endings=[Ending(seconds + 3, 1) for seconds in (8, 9, 9, 10, 9, 11, 9)],
        extra_core_seconds=43,
    )
    cluster_boost = report_of(checkout, search, cluster=True, name="jvm", control_percent="20")
    text = drawn(cluster_boost, report_of(name="jvm"))
    assert f"\n{text}\n```" in (ROOT / "docs/reference/boost-figures.md").read_text(), text


@pytest.mark.parametrize(
    ("boost", "wanted"),
    [
        (report_of(paused="now"), "Inactive it is paused Pods none counted yet"),
        (report_of(figures(start_ups([3]))), "the boost with oarlock.dev/control-percent=20"),
        (report_of(figures(start_ups([3], [None]))), "control - - 0 +1 not Ready"),
        (report_of(figures(start_ups([3]), name="")), "Pods with no controller in shop"),
        (report_of(figures(start_ups([3]), policy="old")), "from before the boost's last edit"),
        (report_of(figures(skipped={"A": 1, "B": 2})), "0 boosted, 3 skipped (2 B, 1 A)"),
        (report_of(figures(boosted=1, restart_boosts=2)), "with 2 boosts after a restart"),
        (report_of(figures(boosted=1, extra_core_seconds=0.01)), "Cost 0 extra core-seconds"),
        (pb.BoostReport(dropped_workloads=2), "Dropped the figures of 2 workloads"),
        (pb.BoostReport(last_miss_time={"seconds": 1}), "Missed pods seen too late"),
    ],
)
def test_each_fact_is_told(boost, wanted):
    assert wanted in words(drawn(boost))


def test_with_no_boosts_it_says_where_else_to_look_and_what_was_hidden():
    text = drawn(notes=["cluster boosts are hidden"])
    assert "No boost applies in shop.\nFor every namespace: oarlock boosts -A" in text
    assert "Note: cluster boosts are hidden" in text
    assert "There are no boosts" in drawn(namespace="")


def test_a_namespace_with_only_unused_cluster_boosts_says_where_else_to_look():
    assert "oarlock boosts -A" in drawn(report_of(cluster=True))
    assert "oarlock boosts -A" not in drawn(report_of(cluster=True), namespace="")
    assert "oarlock boosts -A" not in drawn(report_of(figures(boosted=1), cluster=True))


def test_a_long_list_keeps_the_findings_and_the_costliest_and_says_how_to_see_the_rest():
    many = [figures(name=f"app-{n}", boosted=1, extra_core_seconds=n) for n in range(1, 31)]
    boost = report_of(*many, figures(name="stuck", skipped={"Quota": 1}), cluster=True)
    text = drawn(boost, namespace="")
    assert [name in text for name in ("/stuck\n", "/app-12\n", "/app-11\n")] == [True, True, False]
    assert "30 pods boosted in 30 workloads, for 465 extra core-seconds" in text
    assert "For 11 more workloads: oarlock boosts web -A" in text
    assert drawn(boost, in_full=True).count("Deployment shop/") == 31


def session(namespace=None, *, may_see_all=True):
    """The context's namespace is `default`, which no boost covers. A page holds one boost."""
    boosts = [report_of(cluster=True, name="jvm"), report_of(name="jvm"), report_of(name="web")]

    async def ask_service(_, request, response_type):
        if not (request.namespace or may_see_all):
            raise AccessDenied("not in every namespace")
        visible = boosts if request.namespace in ("", "shop") else []
        found = [boost for boost in visible if request.name in ("", boost.name)]
        at = int(request.page_token or 0)
        token = str(at + 1) if at + 1 < len(found) else ""
        return response_type(boosts=found[at : at + 1], next_page_token=token)

    async def chosen():
        return namespace or "default"

    options = ClientOptions(namespace=namespace)
    return SimpleNamespace(options=options, namespace=chosen, ask_service=ask_service)


@pytest.mark.parametrize(
    ("namespace", "name", "everywhere", "wanted"),
    [
        (None, "", False, []),
        (None, "", True, ["/jvm", "shop/jvm", "shop/web"]),
        ("shop", "jvm", False, ["/jvm", "shop/jvm"]),
        (None, "jvm", False, ["/jvm"]),
    ],
    ids=["none here", "every page", "both kinds of one name", "a cluster boost from anywhere"],
)
async def test_which_boosts_are_shown(namespace, name, everywhere, wanted):
    shown = await report(session(namespace), name, all_namespaces=everywhere)
    assert [f"{each['namespace']}/{each['name']}" for each in shown.data["boosts"]] == wanted


@pytest.mark.parametrize(("namespace", "workloads"), [(None, 1), ("default", 0)])
async def test_a_cluster_boost_with_no_pods_in_the_contexts_namespace_is_shown_whole(
    namespace, workloads
):
    async def ask_service(_, request, response_type):
        counted = [] if request.namespace else [figures(boosted=1)]
        return response_type(boosts=[report_of(*counted, cluster=True, name="jvm")])

    asker = session(namespace)
    asker.ask_service = ask_service
    (shown,) = (await report(asker, "jvm", all_namespaces=False)).data["boosts"]
    assert len(shown["workloads"]) == workloads


@pytest.mark.parametrize(
    ("asker", "name", "wanted"),
    [
        (session("shop"), "webb", "no boost 'webb' for shop; did you mean web"),
        (session("shop"), "clusterstartupcpuboost/jvm", "did you mean jvm"),
        (session(), "web", "one elsewhere: see `oarlock boosts web -A`"),
        (session("default"), "jvm", "for default, but there is one elsewhere"),
        (session(may_see_all=False), "web", "no boost 'web' for default$"),
    ],
    ids=["misspelt", "with its kind", "in another namespace", "not for the one named", "a tenant"],
)
async def test_a_name_that_is_not_found(asker, name, wanted):
    with pytest.raises(DoesNotExist, match=wanted):
        await report(asker, name, all_namespaces=False)


async def test_a_namespace_with_no_boosts_is_no_error_and_needs_no_api_server():
    shown = await report(session("shpo"), "", all_namespaces=False)
    assert "No boost applies in shpo." in shown.page.text().plain
