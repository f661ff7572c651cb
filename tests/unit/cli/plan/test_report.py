import json
import textwrap

import pytest

from oarlock.keys import SECRET, Key
from oarlock_cli.errors import NoAnswer, exit_code
from oarlock_cli.plan.checking.dry_run import Action, Checked
from oarlock_cli.plan.facts import Controller, Hidden, Input, Loop, Plan, Remark, Write
from oarlock_cli.plan.outline.changes import changes
from oarlock_cli.plan.reading.manifests import Manifest
from oarlock_cli.plan.run import report
from tests.support.cli.plans import WEB, create, given, obj, patch, refusal, step
from tests.support.cli.user import ROOT

OTHER = "shop/Deployment.apps/other"
DOWN = [Controller("revision", "down", affected=True)]


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def text(plan, **flags):
    return report(plan, **flags).page.text().plain


VERDICTS = {
    "nothing wrong": ({}, 0, "The plan passes"),
    "not checked": ({"inputs": [given(not_checked="its CRD is here")]}, 0, "its CRD is here"),
    "the server refuses": ({"inputs": [given(remarks=[refusal()])]}, 1, "spec.image: it is"),
    "a controller refuses": ({"steps": [step(remarks=[refusal()])]}, 1, "spec.image: it is"),
    "it refuses, then relents": ({"steps": [step(remarks=[refusal()], final=False)]}, 0, "passes"),
    "it already refuses another object": (
        {"steps": [step(remarks=[refusal(OTHER)], pending=True)]},
        0,
        "Refused already",
    ),
    "it goes on refusing an input": (
        {"steps": [step(remarks=[refusal()], pending=True)]},
        1,
        "with 1 refusal",
    ),
    "a refusal in --all": (
        {"inputs": [], "steps": [step(remarks=[refusal()], pending=True)]},
        1,
        "with 1 refusal",
    ),
    "a reconcile fails": ({"steps": [step(outcome="retry", summary="boom")]}, 1, "boom"),
    "a loop": (
        {"loops": [Loop(WEB, ["spec.replicas"], ["a", "b"], [WEB])]},
        1,
        "a and b would never stop changing spec.replicas",
    ),
    "down": ({"controllers": DOWN}, 3, "revision is down"),
    "down, and not concerned": (
        {"controllers": [Controller("observer", "down", affected=False)]},
        0,
        "observer: it is down; this plan does not concern it",
    ),
    "too old": ({"controllers": [Controller("a", "too-old", True)]}, 3, "a is too old"),
    "paused": ({"controllers": [Controller("a", "paused", True, "audit")]}, 0, "paused"),
    "observing": ({"controllers": [Controller("a", "observe-only", True)]}, 0, "only observes"),
    "a webhook fails": ({"inputs": [given(unanswered=True)]}, 3, "could not check 1 object"),
    "a limit": ({"limit": "it took 50 rounds"}, 3, "it took 50 rounds"),
    "a gateway's warning": ({"warnings": ["a watch is interrupted"]}, 3, "a watch is interrupted"),
    "hidden": ({"hidden": [Hidden("Pod", "shop", "revision")]}, 4, "Pod in shop"),
    "refused and down": (
        {"controllers": DOWN, "inputs": [given(remarks=[refusal()])]},
        1,
        "1 refusal. It is also incomplete: revision is down",
    ),
}


@pytest.mark.parametrize(("fields", "code", "words"), VERDICTS.values(), ids=VERDICTS)
def test_the_exit_code_and_its_reason_in_every_form(fields, code, words):
    result = report(Plan(**{"inputs": [given()]} | fields))
    assert (exit_code(result.error) if result.error else int(result.failed)) == code
    assert result.data["exitCode"] == code
    assert words in " ".join(result.page.text().plain.split())
    assert words.replace(":", "") in result.markdown.text().replace("`", "").replace(":", "")


def test_without_a_gateway_the_dry_run_is_still_shown_and_never_passes():
    result = report(Plan(inputs=[given()]), NoAnswer("cannot reach the gateway"))
    assert (result.data["exitCode"], result.data["error"]) == (3, "cannot reach the gateway")
    assert result.page.text().plain.startswith("Create Deployment shop/web")
    assert "nothing to write" not in result.page.text().plain


def release():
    app, child, hpa = (
        "shop/App.example.com/web",
        WEB,
        "shop/HorizontalPodAutoscaler.autoscaling/web",
    )
    labelled = {"metadata": {"labels": {"scaled": "yes"}}, "spec": {"replicas": 2}}
    status = patch(app, {}, {"status": {"ready": False}}, subresource="status")
    first = [create(child, "it has none", spec={"replicas": 1}), create(hpa), status]
    second = patch(child, {"spec": {"replicas": 1}}, {"spec": {"replicas": 2}})
    label = patch(child, {"spec": {"replicas": 2}}, labelled, reason="an HPA scales it")
    remarks = [Remark("end", child, "Kubernetes makes its pods"), Remark("effect", child, "raised")]
    steps = [
        step(1, key=app, writes=first, remarks=[Remark("end", app, "outdated")], final=False),
        step(2, after=1, woken_by=app, key=app, writes=[second]),
        step(3, "marker", after=2, woken_by=child, writes=[label], remarks=remarks),
    ]
    return Plan(inputs=[given(app), given(OTHER, Action.UNCHANGED)], steps=steps)


def test_each_write_stands_under_its_cause_with_the_noise_folded():
    assert text(release()) == textwrap.dedent("""\
        Create App shop/web  app.yaml:1
        ├─ revision creates Deployment web: it has none
        │  │  + spec:
        │  │  +   replicas: 2
        │  ├─ marker changes Deployment web: an HPA scales it
        │  │     + metadata:
        │  │     +   labels:
        │  │     +     scaled: 'yes'
        │  └─ marker on Deployment web: raised
        └─ revision creates HorizontalPodAutoscaler web

        Where the forecast ends
          Deployment shop/web: Kubernetes makes its pods

        Manifests:   1 to create, 1 unchanged
        Controllers: 2 to create, 1 status to update (see --full)
        The plan passes.""")


def test_many_like_writes_are_one_and_an_effect_stands_under_its_object():
    pods = [
        Write("delete", f"shop/Pod/web-{n}", reason=f"delete the Pod web-{n}") for n in range(9)
    ]
    effect = step(2, "boost", remarks=[Remark("effect", OTHER, "raised")])
    plan = Plan(inputs=[given(), given(OTHER)], steps=[step(1, "", writes=pods), effect])
    assert text(plan).startswith(
        textwrap.dedent("""\
        Create Deployment shop/web  app.yaml:1
        ├─ Kubernetes deletes Pod web-0
        └─ and likewise 8 more Pods

        Create Deployment shop/other  app.yaml:1
        └─ boost on Deployment other: raised
        """)
    )


def test_an_effect_is_told_once_and_a_changed_boosts_stands_under_the_boost():
    app, boost = "shop/App/web", "shop/Boost/jvm"
    on_new, on_old = Remark("effect", WEB, "raised"), Remark("effect", OTHER, "raised")
    steps = [
        step(1, key=app, writes=[create(WEB)]),
        step(2, "boost", after=1, woken_by=WEB, key=boost, remarks=[on_new, on_old]),
        step(3, "boost", after=1, woken_by=WEB, key=WEB, remarks=[on_new]),
    ]
    assert text(Plan(inputs=[given(app), given(boost)], steps=steps)).startswith(
        textwrap.dedent("""\
        Create App shop/web  app.yaml:1
        └─ revision creates Deployment web
           └─ boost on Deployment web: raised

        Create Boost shop/jvm  app.yaml:1
        └─ boost on Deployment other: raised
        """)
    )


def test_a_write_that_the_input_causes_is_not_folded_into_one_that_is_due_anyway():
    due = step(1, writes=[patch(OTHER, {"a": 1}, {"a": 2}, pending=True)])
    caused = step(2, writes=[patch(OTHER, {"a": 2}, {"a": 3})])
    lines = text(Plan(inputs=[given()], steps=[due, caused])).split("\n")
    assert [line for line in lines if "changes" in line] == [
        "├─ revision changes Deployment other (due anyway)",
        "└─ revision changes Deployment other",
    ]


def test_the_full_tree_has_every_write_and_every_input():
    page = text(release(), full=True)
    for words in ("App web (status)", "ready: false", "-   replicas: 1", "Unchanged Deployment"):
        assert words in page


def test_the_manual_names_every_field_of_the_json():
    def names(value):
        if isinstance(value, list):
            return {name for item in value for name in names(item)}
        inner = (
            [v for k, v in value.items() if k not in ("before", "after")]
            if isinstance(value, dict)
            else []
        )
        return {*(value if inner else ()), *(name for each in inner for name in names(each))}

    plan = release()
    plan.controllers, plan.hidden = DOWN, [Hidden("Pod", "shop", "revision")]
    plan.loops, plan.inputs[0].remarks = [Loop(WEB, [], [], [])], [refusal()]
    manual = (ROOT / "docs/reference/plan.md").read_text()
    assert [name for name in names(report(plan).data) if f"`{name}`" not in manual] == []


def test_everything_is_grouped_by_controller_and_reason():
    def labelling(number):
        key, labelled = f"shop/Deployment.apps/web-{number}", {"metadata": {"labels": {"a": "b"}}}
        write = patch(key, {}, labelled, reason=f"the HPA hpa-{number} scales it")
        return step(number, "marker", key=key, writes=[write])

    gone = step(9, writes=[Write("delete", OTHER, reason="it is retired", before=obj())])
    observing = [Controller("marker", "observe-only", affected=True)]
    page = text(Plan(steps=[gone, *map(labelling, range(1, 8))], controllers=observing))
    assert page.startswith(
        textwrap.dedent("""\
        marker  only observes, and would do this once it may
          changes 7 Deployments, for reasons such as: the HPA hpa-1 scales it
            shop/web-1, shop/web-2, shop/web-3, shop/web-4, shop/web-5 and 2 more
            + metadata:
            +   labels:
            +     a: b

        revision
          deletes 1 Deployment: it is retired
            shop/other
        """)
    )
    assert "Controllers: 7 to change, 1 to delete" in page


def test_what_kubernetes_deletes_is_not_counted_for_the_controllers():
    collected = step(1, controller="", writes=[Write("delete", OTHER, reason="", before=obj())])
    page = text(Plan(steps=[collected]))
    assert "Kubernetes:  1 to delete\nControllers: nothing to write" in page


def pod(*containers):
    return obj(spec={"containers": list(containers), "dnsPolicy": "ClusterFirst"})


APP = {"name": "app", "image": "app:1", "imagePullPolicy": "Always"}
LOG = {"name": "log", "image": "log:1", "imagePullPolicy": "IfNotPresent", "resources": {}}
DIFFS = {
    "a field": (
        pod(APP, LOG),
        pod(APP | {"image": "app:2"}, LOG),
        ["-image: app:1", "+image: app:2"],
    ),
    "a new item's defaults": (pod(APP), pod(APP, LOG), ["+image: log:1", "+name: log"]),
    "a change to a default": (
        pod(APP),
        pod(APP | {"imagePullPolicy": "IfNotPresent"}),
        ["-imagePullPolicy: Always", "+imagePullPolicy: IfNotPresent"],
    ),
    "the order": (pod(APP, LOG), pod(LOG, APP), ["+name: log", "-name: log"]),
    "a long new object": (None, pod(APP, LOG), ["+image: app:1, image: log:1, ..."]),
}


@pytest.mark.parametrize(("before", "after", "changed"), DIFFS.values(), ids=DIFFS)
def test_a_diff_has_the_change_and_no_defaults(before, after, changed):
    lines = changes(before, after, full=False)
    assert [sign + line.lstrip(" -") for sign, line in lines if sign != " "] == changed


def test_a_large_plan_fits_a_comment_and_keeps_its_refusal():
    inputs = [given(f"{WEB}-{number}") for number in range(2000)]
    comment = report(Plan(inputs=[*inputs, given(remarks=[refusal()])])).markdown.text()
    assert len(comment.encode()) < 65536
    assert "spec.image: it is malformed" in comment
    assert "Cut to fit a comment" in comment


def test_a_clusters_text_cannot_write_to_the_terminal():
    evil = "\x1b[2J\r\x07"
    write = create(WEB, evil, data={evil: evil})
    plan = Plan(
        inputs=[given(warnings=[evil])],
        steps=[step(writes=[write], remarks=[refusal(message=evil)])],
    )
    for page in (text(plan), report(plan).markdown.text()):
        assert page.replace("\n", "").isprintable()


def test_a_secrets_content_is_in_no_fact():
    secret = obj(data={"password": "hunter2"}, metadata={"annotations": {"copy": "hunter2"}})
    key, manifest = Key("shop", SECRET, "db"), Manifest(secret, "app.yaml", 1, 1)
    plan = Plan(inputs=[Input.of(Checked(manifest, key, Action.UPDATE, secret, secret))])
    assert "hunter2" not in json.dumps(report(plan).data) + text(plan, full=True)
