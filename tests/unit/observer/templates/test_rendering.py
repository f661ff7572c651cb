"""What Helm cannot show: structs, missing values, Go's own `slice`, and where we differ from Go."""

import itertools
from datetime import UTC, datetime

import pytest

from oarlock_observer.templates import (
    NIL_LIST,
    NIL_MAP,
    Field,
    KubeMicroTime,
    KubeTime,
    StringMap,
    StructType,
    Template,
    TemplateError,
)
from oarlock_observer.templates.functions.table import FUNCTIONS

NOW = datetime(2026, 3, 1, 3, 0, tzinfo=UTC)
META = StructType(
    "v1.Meta",
    Field("Name", "name", omit_empty=True),
    Field("Labels", "labels", NIL_MAP, omit_empty=True),
    Field("Annotations", "annotations", NIL_MAP, omit_empty=True),
)
SOURCE = StructType(
    "v1.Source",
    Field("Component", "component", omit_empty=True),
    Field("Host", "host", omit_empty=True),
    kubernetes=True,
)
INNER = StructType("main.Inner", Field("Count", "count", 0), Field("Source", "source"))
EVENT = StructType(
    "main.Event",
    Field("Meta", "metadata", META(), embedded=True),
    Field("Inner", "", INNER(), embedded=True),
    Field("Source", "source", SOURCE(), omit_empty=True),
    Field("Related", "related", SOURCE.nil, omit_empty=True),
    Field("Owners", "owners", NIL_LIST),
    Field("Blocks", "blocks", None, omit_empty=True),
    Field("First", "first", KubeTime(), omit_empty=True),
    Field("Last", "last", KubeTime()),
    Field("Exact", "exact", KubeMicroTime()),
    methods={"Millis": lambda event: event["First"].nanos // 10**6},
)
MOMENT = datetime(2026, 3, 1, 2, 14, 9, tzinfo=UTC)
DOT = EVENT(
    Meta=META(Name="a<b", Labels=StringMap(z="1", app="web")),
    Inner=INNER(Count=3, Source="hidden"),
    Source=SOURCE(Component="kubelet"),
    Blocks=False,
    First=KubeTime.of(MOMENT),
    Exact=KubeMicroTime.of(MOMENT),
)

AS_IN_GO = {
    "a promoted field": ("{{ .Name }} {{ .Meta.Name }} {{ .Count }}", "a<b a<b 3"),
    "a hidden field": ("{{ .Source.Component }} {{ .Inner.Source }}", "kubelet hidden"),
    "a method": ("{{ .Millis }} {{ print .Millis }}", "1772331249000 1772331249000"),
    "a missing key": ("{{ .Labels.x }} {{ .Annotations.x.y }}", "<no value> <no value>"),
    "a missing key as an argument": ("{{ print .Labels.x }}", "<nil>"),
    "a missing key, escaped": ("{{ html .Labels.x }}", "&lt;no value&gt;"),
    "a missing key, compared": ('{{ eq .Labels.x "" }} {{ ne .Labels.x "a" }}', "false true"),
    "a missing key by index": ('[{{ index .Labels "x" }}{{ index .Annotations "x" }}]', "[]"),
    "maps": ("{{ .Labels }} {{ .Annotations }} {{ len .Annotations }}", "map[app:web z:1] map[] 0"),
    "nil in JSON": ("{{ toJson .Annotations }} {{ toJson .Owners }}", "null null"),
    "a nil list": ("{{ .Owners }}{{ range .Owners }}a{{ else }}b{{ end }}", "[]b"),
    "a struct": ('{{ .Inner }} {{ printf "%+v" .Inner }}', "{3 hidden} {Count:3 Source:hidden}"),
    "a struct of the API": ("{{ .Source }}", "&Source{Component:kubelet,Host:,}"),
    "a copy of one has no String": ("{{ print .Source }}", "{kubelet }"),
    "a nil pointer": ("{{ .Related }} {{ with .Related }}a{{ else }}b{{ end }}", "nil b"),
    "a struct is always true": ("{{ if .Last }}a{{ end }}{{ if .Source }}b{{ end }}", "ab"),
    "a time": ("{{ .First }}", "2026-03-01 02:14:09 +0000 UTC"),
    "the zero time": ("{{ .Last }} {{ .Last.IsZero }}", "0001-01-01 00:00:00 +0000 UTC true"),
    "a time's methods": ('{{ .First.Time.Unix }} {{ .First.Format "3PM" }}', "1772331249 2AM"),
    "a struct in JSON": (
        "{{ toJson . }}",
        '{"metadata":{"name":"a\\u003cb","labels":{"app":"web","z":"1"}},"count":3,'
        '"source":{"component":"kubelet"},"owners":null,"blocks":false,'
        '"first":"2026-03-01T02:14:09Z","last":null,"exact":"2026-03-01T02:14:09.000000Z"}',
    ),
    "a part of a string": ("{{ slice .Name 1 }} {{ slice .Name 0 1 }}", "<b a"),
    "Windows line ends": ("a\r\n{{- if\r\n1 -}}\r\n{{ `b\r\n` }}{{ end }}", "ab\n"),
}
OUR_OWN = {
    "now is the caller's": ("{{ now }} {{ ago .First }}", "2026-03-01 03:00:00 +0000 UTC 45m51s"),
    "date takes the API's times": ('{{ .First | date "15:04" }}', "02:14"),
    "and what is no time for now": ('{{ date "15:04" .Name }}', "03:00"),
    "and one that is not set": ('{{ dateInZone "15:04" .Last "America/Lima" }}', "22:00"),
    "the zero time stays in UTC": ('{{ dateInZone "2006" .Last.Time "America/Lima" }}', "0001"),
    "any integer will do": ('{{ repeat (add 1 1) "a" }} {{ duration .Count }}', "aa 3s"),
    "any map will do": ('{{ hasKey .Labels "z" }} {{ keys .Labels }}', "true [app z]"),
    "a copy can be changed": ('{{ unset (deepCopy .Labels) "z" }}', "map[app:web]"),
    "JSON of any kind is read": ('{{ fromJson "[1]" }} {{ fromJson "{" }}', "[1] <no value>"),
    "the output is always Unicode": ('{{ trunc 1 "é" }}', "\ufffd"),
}


@pytest.mark.parametrize(("text", "wanted"), (AS_IN_GO | OUR_OWN).values(), ids=AS_IN_GO | OUR_OWN)
def test_a_template_renders(text, wanted):
    assert Template(text).render(DOT, now=NOW) == wanted


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{{ .name }}", "main.Event has no field .name; did you mean .Name?"),
        ("{{ .Related.Host }}", "cannot read .Host of a value that is not set"),
        ("{{ .Labels.x | upper }}", "upper: argument 1 must be a string, but has no value"),
        ("{{ trunc .Name 3 }}", "trunc: argument 1 must be an integer, not string"),
        ('{{ eq .Count "3" }}', "eq: cannot compare int with string"),
        ('{{ set .Labels "a" "b" }}', "set: the record's maps cannot be changed"),
        ('{{ merge (dict "a" .Labels) (dict "a" (dict "b" 1)) }}', "cannot be changed"),
        (
            '{{ regexMatch (print "(secret") .Name }}',
            "the regular expression is not valid: missing )",
        ),
        ('{{ printf "%#v" .Name }}', "%#v is not supported"),
        ('{{ fail "no owner" }}', "fail: no owner"),
        ("{{ .First.AddDate 9000 0 0 }}", "a time must be in the years 1 to 9999"),
    ],
)
def test_a_failure_names_its_cause_and_its_line(text, reason):
    with pytest.raises(TemplateError) as caught:
        Template("secret\n{{ 1 }}\n" + text).render(DOT, now=NOW)
    assert reason in caught.value.reason
    assert str(caught.value).endswith("(line 3 of the template)")
    assert "secret" not in str(caught.value)
    assert DOT["Labels"] == {"z": "1", "app": "web"}


@pytest.mark.parametrize("value", ["$", ".Name", ".Count", ".First", ".Owners", ".Related", "now"])
@pytest.mark.parametrize("name", ["__class__", "values", "type", "upper", "nanos", "real", "text"])
def test_no_attribute_of_python_can_be_reached(value, name):
    with pytest.raises(TemplateError, match=f"has no field .{name}|cannot read .{name}"):
        Template(f"{{{{ ({value}).{name} }}}}").render(DOT, now=NOW)


def test_a_name_in_a_map_is_only_a_key():
    template = Template("{{ .Labels.items }} {{ .Labels.__class__ }}")
    assert template.render(DOT, now=NOW) == "<no value> <no value>"


def test_only_what_actions_write_is_escaped():
    template = Template("<!here> {{ .Name }}{{ if .Count }} <{{ .Count }}>{{ end }}")
    escaped = template.render(DOT, now=NOW, escape=lambda text: text.replace("<", "&lt;"))
    assert escaped == "<!here> a&lt;b <3>"


def test_one_rendering_leaves_nothing_for_the_next():
    template = Template('{{ $d := dict }}{{ $d }}{{ set $d "a" 1 }}')
    assert [template.render(DOT, now=NOW) for _ in range(2)] == ["map[]map[a:1]"] * 2


ODD_VALUES = [
    *("nil", "true", "0", "-1", "9223372036854775807", "-1e308", '(float64 "NaN")', '""'),
    *(r'"\xff%*.*[1]v$1"', "$", ".Labels", ".Related", ".Last", "(list 1 nil .)", "(dict 1 .)"),
]


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_whatever_it_refuses(name):
    unexplained = []
    for count in range(4):
        if FUNCTIONS[name].count_fault(name, count):
            continue
        for arguments in itertools.product(ODD_VALUES[:: 2 if count == 3 else 1], repeat=count):
            try:
                Template(f"{{{{ {name} {' '.join(arguments)} }}}}").render(DOT, now=NOW).encode()
            except TemplateError as error:
                unexplained += [(arguments, error.__cause__)] if error.__cause__ else []
    assert unexplained == []
