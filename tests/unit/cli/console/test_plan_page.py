"""The Plan page: the pasted text, the plans that are kept, and how much of one is shown."""

import asyncio
import json

import pytest
import yaml

from oarlock.errors import InvalidInput
from oarlock.host.tasks import Tasks
from oarlock_cli.console.pages.plan import jobs
from oarlock_cli.console.pages.plan.draft import MOST_BYTES, Draft
from oarlock_cli.console.pages.plan.result import result_of
from oarlock_cli.errors import NoAnswer
from oarlock_cli.options import ClientOptions
from oarlock_cli.plan.checking.dry_run import Action
from oarlock_cli.plan.facts import Plan
from tests.support.cli.plans import WEB, create, given, obj, patch, refusal, step

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2}\n"
ALIASES = "l0: &l0 x\n" + "".join(
    f"l{level + 1}: &l{level + 1} [{f'*l{level}, ' * 10}]\n" for level in range(6)
)
"""A million values, which the command would read."""


def as_list(*texts):
    return {"apiVersion": "v1", "kind": "List", "items": list(map(yaml.safe_load, texts))}


def objects(text):
    return [each.object for each in Draft(text).manifests()]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(MAP.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(f"\ufeff{MAP}", id="a byte-order mark"),
        pytest.param(f"\n\n---\n# Source: web\n{MAP}---\n", id="from helm"),
        pytest.param(MAP.rstrip(), id="no last line end"),
        pytest.param("  " + MAP.replace("\n", "\n  "), id="all indented"),
        pytest.param(yaml.dump(as_list(MAP)), id="a List"),
        pytest.param(json.dumps(as_list(MAP), indent="\t"), id="JSON with tabs"),
    ],
)
def test_text_as_people_paste_it_has_the_same_objects(text):
    assert objects(text) == [yaml.safe_load(MAP)]


@pytest.mark.parametrize(
    ("draft", "wanted"),
    [
        (Draft(MAP.replace("  ", "\t")), "line 4: .* indent with spaces"),
        (Draft(f"```yaml\n{MAP}```"), "line 1: .* Markdown fence"),
        (Draft(f"$ kubectl get cm web -o yaml\n{MAP}"), "line 2: .* the shell's command"),
        (Draft(f"cat <<EOF | kubectl apply -f -\n{MAP}EOF"), "line 2: .* the shell's command"),
        (Draft(f"{MAP}EOF"), "the shell's command"),
        (Draft("  " + f"{MAP}---\n{MAP}".replace("\n", "\n  ")), "`---` must begin its line"),
        (Draft("NAME  DATA  AGE\nweb   1     2d"), "line 1: it is not an object"),
        (Draft(" \n"), "there are no objects"),
        (Draft(MAP, namespace="My Shop"), "'My Shop' cannot be a namespace's name"),
        (Draft("é" * (MOST_BYTES // 2 + 1)), "over 1 MiB"),
        (Draft(MAP + ALIASES), "line 10: with its aliases, the input is over 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_that_cannot_be_planned_is_told_why(draft, wanted):
    with pytest.raises(InvalidInput, match=wanted):
        draft.manifests()


@pytest.mark.parametrize(
    "secret",
    [
        pytest.param(SECRET, id="a document"),
        pytest.param(SECRET.replace("kind: Secret", "kind: secret"), id="a slip in its kind"),
        pytest.param(SECRET.replace("v1", "v2"), id="a slip in its version"),
        pytest.param(yaml.dump(as_list(MAP, SECRET)), id="in a List"),
        pytest.param(json.dumps(yaml.safe_load(SECRET)) + "\n", id="JSON"),
    ],
)
def test_the_kept_text_has_no_secret_and_the_rest_stays_on_its_lines(secret):
    draft = Draft(f"# First\n---\n{MAP}--- # next\n{secret}---\n{MAP}")
    first, *_, last = manifests = draft.manifests()
    kept = draft.without_secrets(manifests)
    assert kept.lacks_secrets
    assert "hunter2" not in kept.text
    assert [each.line for each in kept.manifests()] == [first.line, last.line]


def test_a_secret_at_the_very_limit_is_not_kept_either():
    text = f"{SECRET}a: &a ''\nb: *a\n#".ljust(MOST_BYTES - 8, "#")
    draft = Draft(text)
    assert "hunter2" not in draft.without_secrets(draft.manifests()).text


def test_a_paste_names_no_file(tmp_path):
    file = tmp_path / "map.yaml"
    file.write_text(MAP)
    with pytest.raises(InvalidInput, match="it is not an object"):
        objects(str(file))
    (read,) = objects(f"{MAP}data: !include {file}")
    assert read["data"] == str(file)


def test_text_with_no_secret_is_kept_as_it_is():
    draft = Draft(f"--- # a Secret would go here\n{MAP.rstrip()}")
    assert draft.without_secrets(draft.manifests()) == draft


def test_the_command_has_the_forms_choices_and_the_consoles_cluster():
    command = Draft(MAP, "shop", delete=True).command(ClientOptions(context="a b"), full=True)
    assert command == "oarlock plan -f manifest.yaml -n shop --delete --full --context 'a b'"


async def made(store, warning=""):
    async def work(_):
        return Plan(warnings=[warning]), None

    job = store.start(Draft(), work, Tasks())
    await job.task
    return job


async def test_only_the_last_plans_are_kept():
    store = jobs.Jobs()
    ended = [await made(store) for _ in range(jobs.MOST_KEPT + 2)]
    assert [store.find(job.id) for job in ended] == [None, None, *ended[2:]]


async def test_a_large_plan_pushes_out_the_others_and_stays(monkeypatch):
    monkeypatch.setattr(jobs, "MOST_BYTES_KEPT", 1000)
    store = jobs.Jobs()
    small, large = await made(store), await made(store, "x" * 2000)
    assert (store.find(small.id), store.find(large.id)) == (None, large)


async def test_plans_under_way_are_bounded_and_tell_their_progress_and_their_failure():
    store, may_end = jobs.Jobs(), asyncio.Event()

    async def work(on_progress):
        on_progress(3, 5)
        await may_end.wait()
        raise NoAnswer("the API server is away")

    started = [store.start(Draft(), work, Tasks()) for _ in range(jobs.MOST_AT_ONCE)]
    with pytest.raises(InvalidInput, match="4 plans are being made"):
        await made(store)
    may_end.set()
    problem, *_ = await asyncio.gather(*(job.task for job in started))
    assert (started[0].done, started[0].total, problem.message) == (3, 5, "the API server is away")
    assert store.find((await made(store)).id)


def words(shown):
    return "".join(phrase.text for phrase in shown.phrases)


@pytest.mark.parametrize(
    ("asked", "page", "first", "shown"), [(1, 1, 0, 25), (3, 3, 50, 10), (9, 3, 50, 10)]
)
def test_manifests_are_paged(asked, page, first, shown):
    plan = Plan(inputs=[given(f"shop/ConfigMap/map-{number}") for number in range(60)])
    result = result_of(plan, None, full=False, page=asked)
    assert (result.page, result.pages, len(result.roots)) == (page, 3, shown)
    assert f"shop/map-{first} " in words(result.roots[0])


def test_like_writes_are_grouped_and_the_full_view_says_what_it_leaves_out():
    writes = [create(f"shop/Pod/web-{number}") for number in range(250)]
    plan = Plan(inputs=[given()], steps=[step(writes=writes)])
    (brief,) = result_of(plan, None, full=False, page=1).roots
    assert list(map(words, brief.children)) == [
        "revision creates Pod web-0",
        "and likewise 249 more Pods",
    ]
    (full,) = result_of(plan, None, full=True, page=1).roots
    assert (len(full.children), full.left_out) == (199, 51)


def test_a_long_diff_is_cut():
    plan = Plan(inputs=[given(after=obj(data={f"key-{number}": "" for number in range(400)}))])
    (root,) = result_of(plan, None, full=True, page=1).roots
    assert root.diff[300:] == [(" ", "... and 101 more lines")]


@pytest.mark.parametrize(("full", "repeats"), [(False, [True, False]), (True, [False, False])])
def test_the_summary_does_not_repeat_the_diff_above(full, repeats):
    old, new = {"spec": {"image": "1"}}, {"spec": {"image": "2"}}
    writes = [patch("shop/Pod/same", old, new), patch("shop/Pod/other", old, {"spec": 3})]
    changed = given(action=Action.UPDATE, before=old, after=new)
    (root,) = result_of(Plan([changed], [step(writes=writes)]), None, full=full, page=1).roots
    assert [child.repeats_diff for child in root.children] == repeats
    assert not root.repeats_diff


def test_only_objects_that_exist_are_linked():
    new = "shop/Service/web"
    writes = [create(new), patch(new, {}, {"spec": 1}), patch("shop/Pod/old", {}, {"spec": 1})]
    inputs = [given(action=Action.UPDATE), given("shop/Pod/bad", Action.REFUSED)]
    result = result_of(Plan(inputs, [step(writes=writes)]), None, full=False, page=1)
    assert result.absent == {new, "shop/Pod/bad"}


@pytest.mark.parametrize(
    ("remarks", "error", "fails", "verdict"),
    [
        ([], None, False, "The plan passes."),
        ([], NoAnswer("no gateway"), False, "The plan is incomplete: no gateway."),
        ([refusal(WEB)], None, True, "The plan fails, with 1 refusal."),
    ],
)
def test_the_verdict(remarks, error, fails, verdict):
    result = result_of(Plan([given(remarks=remarks)]), error, full=False, page=1)
    assert (result.fails, result.summary.verdict) == (fails, verdict)
