"""Files as people save them, with the objects that kubectl finds in each."""

import json


def config_map(name, **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **fields}


def as_yaml(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n"


A, B = config_map("a"), config_map("b")
YAML_A, YAML_B, JSON_A, JSON_B = as_yaml("a"), as_yaml("b"), json.dumps(A), json.dumps(B)

SCALARS = {
    **dict.fromkeys(["y", "Y", "yes", "ON", "True"], True),
    **dict.fromkeys(["n", "No", "off"], False),
    **dict.fromkeys(["~", "Null", ""], None),
    **dict.fromkeys(["010", "0o10", "08", "0x8", "0b1000", "+8", "8.0", "0_8", "0.8e1"], 8),
    **dict.fromkeys(["1_000", "1e3", "1E3"], 1000),
    "-.5": -0.5,
    ".5": 0.5,
    "1e21": 1e21,
    "9223372036854775807": 2**63 - 1,
    **{text: text for text in ["yEs", "1:30", "2026-01-01", "2026-01-01T10:00:00Z", "=", "1e400"]},
    **{text: text for text in ["0x10000000000000000", "-0x8000000000000001"]},
    "0777777777777777777777777": 7.777777777777778e23,
    "'no'": "no",
    "!!str 1": "1",
    "!!int '3'": 3,
    "!!binary aGk=": "hi",
    "!own 12": "12",
}

FILES = {
    "several documents": (f"{YAML_A}---\n{YAML_B}", [A, B]),
    "empty documents": (f"---\n---\n# none\n---\nnull\n--- # a\n{YAML_A}---\n", [A]),
    "from helm": (f"---\n# Source: a.yaml\n{YAML_A}---\n# Source: b.yaml\n\n---\n{YAML_B}", [A, B]),
    "end markers": (f"{YAML_A}...\n---\n{YAML_B}...\n", [A, B]),
    "a List": (f"apiVersion: v1\nkind: List\nitems: [{JSON_A}, {JSON_B}]", [A, B]),
    "an empty List": (f"apiVersion: v1\nkind: List\nitems: []\n---\n{YAML_A}", [A]),
    "a typed list": ("apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}", [A]),
    "JSON with tabs": (json.dumps(A, indent="\t"), [A]),
    "a stream of JSON": (f"{JSON_A}{JSON_B}\n null", [A, B]),
    "JSON, then YAML": (f"{JSON_A}\n---\n{YAML_B}", [A, B]),
    "JSON's own escapes": (
        json.dumps(config_map("a", data={"k": "\U0001f6a3"})),
        [config_map("a", data={"k": "\U0001f6a3"})],
    ),
    "YAML in braces": ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", [A]),
    "a byte-order mark": (f"\ufeff{YAML_A}---\n\ufeff{YAML_B}", [A, B]),
    "JSON with a byte-order mark": (f"\ufeff{JSON_A}{JSON_B}", [A, B]),
    "UTF-16": (f"{YAML_A}---\n{YAML_B}".encode("utf-16"), [A, B]),
    "big-endian UTF-16": (f"\ufeff{JSON_A}".encode("utf-16-be"), [A]),
    "CRLF": (
        f"{YAML_A}---\n{YAML_B}data:\n  k: |\n    a\n    ---\n    b".replace("\n", "\r\n"),
        [A, config_map("b", data={"k": "a\n---\nb\n"})],
    ),
    "scalars": (
        YAML_A + "x:\n" + "".join(f"- {text}\n" for text in SCALARS),
        [config_map("a", x=list(SCALARS.values()))],
    ),
    "keys that are not text": (
        YAML_A + "x: {9000: a, y: b, 1.50: c, 2026-01-01: d}",
        [config_map("a", x={"9000": "a", "true": "b", "1.5": "c", "2026-01-01": "d"})],
    ),
    "a repeated key": (YAML_A + "data: {k: a, k: b}", [config_map("a", data={"k": "b"})]),
    "a repeated anchor": (YAML_A + "x: [&p 1, &p 2, *p]", [config_map("a", x=[1, 2, 2])]),
    "merges": (
        YAML_A + "x: [&p {a: 1, b: 2}, {a: 0, <<: *p, b: 3}, {<<: [{a: 5}, *p]}]",
        [config_map("a", x=[{"a": 1, "b": 2}, {"a": 1, "b": 3}, {"a": 5, "b": 2}])],
    ),
}


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def tree_of_manifests(directory):
    """Each object is named after its file."""
    for file in ("b.yml", "a.json", ".c.yaml", "d.YAML", "e.txt", "b/f.yaml", "Z.yaml", "b-g.yaml"):
        name = "".join(letter for letter in file.lower() if letter.isalpha())
        saved(directory / file, json.dumps(config_map(name)))
    return str(directory)
