"""tests/integration/cli/test_plan_as_kubectl.py gives the same files to the real kubectl."""

import io
import json
import re

import pytest

from oarlock.errors import InvalidInput
from oarlock_cli.plan.reading.manifests import read_manifests
from tests.support.cli.manifest_files import (
    FILES,
    JSON_A,
    YAML_A,
    YAML_B,
    saved,
    tree_of_manifests,
)

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def names(*paths, **flags):
    return [each.object["metadata"]["name"] for each in read_manifests(paths, **flags)]


@pytest.mark.parametrize(("content", "objects"), FILES.values(), ids=FILES)
def test_a_file_gives_the_objects_that_kubectl_finds(tmp_path, content, objects):
    found = read_manifests([saved(tmp_path / "file", content)])
    assert json.dumps([each.object for each in found], sort_keys=True) == json.dumps(
        objects, sort_keys=True
    )


def test_each_object_knows_its_place_and_its_repeated_keys(tmp_path):
    file = saved(tmp_path / "a.yaml", f"---\n---\n# a\n{YAML_A}---\n{YAML_B}kind: ConfigMap\n")
    first, second = read_manifests([file])
    assert (first.place, first.warnings) == (f"{file}, document 1, line 4", ())
    assert second.place == f"{file}, document 2, line 9"
    assert second.warnings == ("line 13 repeats the key kind, and the last one counts",)


FAULTS = {
    "a tab": (f"{YAML_B}data:\n\tk: hunter2", "line 11: .* not tabs"),
    "a no-break space": (f"{YAML_B}x:\xa0hunter2\ny: b", "line 11: .* no-break space"),
    "JSON that goes on after a comment": (f"{JSON_A} # a\n{JSON_A}", "line 7: .*"),
    "an open quote": (f"{YAML_B}data: {{k: 'hunter2}}", "line 11: found unexpected end"),
    "a chart's template": (f"{YAML_B}data: {{{{ hunter2 }}}}", "line 10: .*helm template"),
    "another document's anchor": (f"{YAML_B}data: *hunter2", "line 10: an alias names no anchor"),
    "an anchor within itself": (f"{YAML_B}data: &a [*a]", "line 10: an alias names no anchor"),
    "billions of aliases": (YAML_B + ALIASES, r"line \d+: with its aliases, .* over 32 MiB"),
    "many aliases of a long text": (
        f"{YAML_B}x: [&a {'x' * 100_000}{', *a' * 400}]",
        "line 10: with its aliases",
    ),
    "nesting through aliases": (
        YAML_B + "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(150)),
        "line 6: .* 100 levels",
    ),
    "JSON that is deep enough to parse": ('{"a":' * 150 + "1" + "}" * 150, "line 6: .* 100 levels"),
    "deep nesting": (f"{YAML_B}x: {'[' * 150}", "line 10: .* 100 levels"),
    "deep JSON": ('{"a":' * 2000, "line 6: .* 100 levels"),
    "infinity": (f"{YAML_B}x: .inf", "line 10: JSON has no infinity"),
    "a control character": (f"{YAML_B}x: hunter2\x00", "line 10: control characters"),
    "text after an end marker": (f"{YAML_B}...\n{YAML_A}", "line 1[01]: .*"),
    "text beside a separator": (f"{YAML_B}--- {JSON_A}", "line 10: documents must be separated"),
    "text": ("hunter2", "line 6: it is not an object"),
    "an array": (f"[{JSON_A}]", "line 6: it is not an object"),
    "no kind": ("apiVersion: v1", "line 6: it has no kind"),
    "no apiVersion": ("kind: Secret", "line 6: it has no apiVersion"),
    "a malformed kind": ("apiVersion: v1\nkind: a/b", "line 6: it has a malformed kind"),
    "metadata as text": ("apiVersion: v1\nkind: A\nmetadata: a", "line 6: it has metadata that"),
    "an untyped item": ("apiVersion: v1\nkind: List\nitems: [{}]", r"line 6: items\[0\] has no"),
}


@pytest.mark.parametrize(("second", "cause"), FAULTS.values(), ids=FAULTS)
def test_an_error_names_the_file_the_document_and_the_cause_and_quotes_no_value(
    tmp_path, second, cause
):
    file = saved(tmp_path / "a.yaml", f"{YAML_A}---\n{second}")
    with pytest.raises(InvalidInput, match=f"^{re.escape(file)}, document 2, {cause}") as error:
        read_manifests([file])
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n---\n", "there are no objects in"),
        (f"{YAML_A}x: é".encode("latin-1"), "line 5: not UTF-8"),
        (f'{JSON_A}\n{{"kind": }}', "document 2, line 2: not JSON"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read_manifests([saved(tmp_path / "a.yaml", content)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: JSON_A + " " * (17 << 20), "the input is over 32 MiB"),
        (lambda: f"{YAML_A}x: [&a {'x' * 2**20}{', *a' * 17}]", "with its aliases"),
        (lambda: JSON_A * 5001, "over 10,000 objects"),
    ],
)
def test_the_limits_hold_for_all_the_files_together(tmp_path, make, message):
    file = saved(tmp_path / "a.yaml", make())
    assert read_manifests([file])
    with pytest.raises(InvalidInput, match=message):
        read_manifests([file, file])


def test_a_directory_gives_the_files_with_kubectls_extensions_in_its_order(tmp_path):
    tree = tree_of_manifests(tmp_path)
    assert names(tree) == ["cyaml", "zyaml", "ajson", "bgyaml", "byml"]
    assert names(tree, recursive=True) == ["cyaml", "zyaml", "ajson", "bfyaml", "bgyaml", "byml"]
    assert names(f"{tree}/e.txt,{tree}/b", f"{tree}/*.json") == ["etxt", "bfyaml", "ajson"]


def test_stdin_is_read_once(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(YAML_A.encode("utf-16"))))
    assert [each.place for each in read_manifests(["-"])] == ["stdin, document 1, line 1"]
    with pytest.raises(InvalidInput, match="only once"):
        read_manifests(["-", "-"])


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("none.yaml", "there is no file or directory none.yaml"),
        (".", "has no file that ends in .* -R looks"),
        ("", "-f needs a file"),
        ("https://example.invalid/a.yaml", "takes no URL"),
    ],
)
def test_a_path_that_leads_to_no_manifest_says_why(tmp_path, monkeypatch, path, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match=message):
        read_manifests([path])
