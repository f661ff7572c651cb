"""What is known of a template before it is rendered."""

import re
from pathlib import Path

import pytest

from oarlock_observer.templates import (
    NIL_MAP,
    Field,
    KubeTime,
    StructType,
    Template,
    TemplateSyntaxError,
    variable_offsets,
)
from oarlock_observer.templates.functions.table import FUNCTIONS


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("a\n{{ tojson . }}", 2, "unknown function tojson; did you mean toJson?"),
        ("{{ .A\n| defualt 1 }}", 2, "did you mean default?"),
        ("{{ Message }}", 1, "for a field, write .Message"),
        ('{{ env "HOME" }}', 1, "templates cannot read the environment"),
        ('{{ getHostByName "a" }}', 1, "templates cannot use the network"),
        ("{{ uuidv4 }}", 1, "for an ID, use .UID"),
        ("{{ toYaml . }}", 1, "it is Helm's"),
        ('{{/* a\n*/}}{{ define "a" }}{{ end }}', 2, "{{define}} is not supported"),
        ('{{ template "a" }}', 1, "{{template}} is not supported"),
        ("{{ 2i }}", 1, "complex numbers are not supported"),
        ("{{ .Labels.app-name }}", 1, 'write: index .Labels "the-key"'),
        ("{{ default 'none' .A }}", 1, "put a string in double quotes"),
        (r'{{ regexFind "\d" .A }}', 1, "double the backslash, or use backquotes"),
        ('{{ .A | regexMatch "*secret*" }}', 1, "regexMatch: the regular expression is not valid"),
        ("\n{{ if .A }}\n\n", 2, "{{if}} has no {{end}}"),
        ("{{ `\n` }}\n{{ end }}", 3, "{{end}} has no if, with or range before it"),
        ("\n{{ .A\n", 2, "{{ has no }}"),
        ("{{ .A }", 1, "{{ has no }}"),
        ('{{ "a }}', 1, 'a string has no closing "'),
        ("{{ (len .A }}", 1, "( has no )"),
        ("{{ /* a */ }}", 1, "a comment starts with {{/*"),
        ("{{ if 1 }}{{ $a := 1 }}{{ end }}{{ $a }}", 1, "$a is not declared here"),
        ("{{ if false }}{{ .A | trunc }}{{ end }}", 1, "trunc takes 2 arguments, not 1"),
        ('secret {{ "secret""secret" }}', 1, "unexpected string"),
    ],
)
def test_a_fault_is_found_with_its_line(text, line, reason):
    with pytest.raises(TemplateSyntaxError) as caught:
        Template(text)
    assert reason in caught.value.reason
    assert caught.value.line == line
    assert "secret" not in str(caught.value)


def test_a_text_with_no_action_is_plain():
    assert Template("a } { $b }}").is_plain
    assert not Template("a{{/* b */}}").is_plain


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("{{ .Object.Labels.a }}", True),
        ('{{ index .Object.Labels "a" }}', True),
        ("{{ if .Object.Labels }}a{{ end }}", True),
        ("{{ with .Object }}{{ .Labels }}{{ end }}", True),
        ("{{ with .Object }}{{ toJson . }}{{ end }}", True),
        ("{{ range .List }}{{ ($.Object).Labels }}{{ end }}", True),
        ("{{ $o := .Object }}{{ $o.Labels }}", True),
        ("{{ with $o := .Object }}{{ $o.Labels }}{{ end }}", True),
        ("{{ (or .Object).Labels }}", True),
        ("{{ . | toJson }}", True),
        ("{{ .Object }}", True),
        ("{{ .Labels }} {{ .Object.Name | upper }} {{ toJson .Source }}", False),
        ("{{ with .Object }}{{ .Name }}{{ else }}{{ .Labels }}{{ end }}", False),
        ("{{ range .List }}{{ . }}{{ end }}", False),
        (".Object.Labels", False),
    ],
)
def test_a_template_knows_whether_it_reads_a_field(text, reads):
    assert Template(text).reads("Object", "Labels") is reads


def test_fields_that_no_input_has_are_found():
    inner = StructType("Inner", Field("Name"), Field("Labels", zero=NIL_MAP))
    outer = StructType(
        "Outer",
        Field("Object", zero=inner()),
        Field("At", zero=KubeTime()),
        Field("Next", zero=None),
    )
    template = Template(
        "{{ .Object.Labels.any }} {{ .Next.Any }} {{ .At.UTC.Unix }}\n"
        "{{ with .Object }}{{ .Nmae }}{{ end }}\n{{ .Metadata.Name }} {{ .At.unix }}"
    )
    assert [(fault.line, fault.reason) for fault in template.unknown_fields(outer())] == [
        (2, "Inner has no field .Nmae; did you mean .Name?"),
        (3, "Outer has no field .Metadata"),
        (3, "time.Time has no field .unix; did you mean .Unix?"),
    ]


def test_variables_are_told_from_the_environments():
    text = (
        r'a: "$k {{ range $k, $v := .A }}{{ printf \"$HOME\" $v $.B }}{{ $n:=1 }}{{ end }} $x := {{'
    )
    found = [text[offset : offset + 2] for offset in sorted(variable_offsets(text))]
    assert found == ["$k", "$v", "$v", "$n"]
    assert text.index("$k") not in variable_offsets(text)


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[4] / "docs/reference/templates.md").read_text()
    section = page.partition("## Functions")[2].partition("\n## ")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|.*", section)))
    assert {FUNCTIONS[name] for name in listed} == set(FUNCTIONS.values())
