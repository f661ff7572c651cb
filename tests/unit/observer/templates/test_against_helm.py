"""Real Go decides. What Helm changes, and what it cannot show, is in `test_rendering.py`."""

import pytest

from oarlock_observer.templates.functions.table import FUNCTIONS
from tests.support.observer.templates.generator import FORMS, Generator
from tests.support.observer.templates.helm import ERROR, here, in_helm

RENDERED = r"""
{{ .Reason }} {{ .Object.Labels.tier }} {{ $.Count }} {{ (.Object).Name }} {{ . | len }}
{{ .Object }} {{ .Mixed }} {{ .Strings }} {{ .Time }} {{ .Null }} {{ .Missing }}
a {{- " b " -}} c {{- 3 }} {{-3}} {{- /* d */ -}} e {{/* }} */}} }} { {
{{ 0x1F }} {{ 0o17 }} {{ 017 }} {{ 0b101 }} {{ 1_000 }} {{ -0x10 }} {{ +1 }} {{ 0xE }} {{ -0 }}
{{ 1.0 }} {{ 1e3 }} {{ 1E21 }} {{ 1e-5 }} {{ .5 }} {{ 5. }} {{ 0x1p-2 }} {{ 1_0.5 }} {{ 1234567.0 }}
{{ 'a' }} {{ '\n' }} {{ '\'' }} {{ '"' }} {{ '世' }} {{ '\xff' }} {{ '\u00e9' }} {{ '\101' }}
{{ "\a\b\f\v\"\\" }} {{ "\xc3\xa9" | len }} {{ "\xc3\xa9" | upper }} {{ "\U0001F642" }} {{ `\n"` }}
{{ $x := 1 }}{{ if true }}{{ $x := 2 }}{{ $x }}{{ end }}{{ $x }}
{{ $x := 1 }}{{ if true }}{{ $x = 2 }}{{ end }}{{ $x }}{{ $x := add $x 1 }}{{ $x }}
{{ if $x := .Empty }}a{{ else if $y := 2 }}{{ $x }}{{ $y }}{{ else }}{{ $y }}{{ end }}
{{ with .Empty }}a{{ else with .Object }}{{ .Kind }} {{ $.Reason }}{{ else }}c{{ end }}
{{ print ($x := 4) }}{{ $x }} {{ 1 | }} {{ $y:=5 }}{{ $y }}
{{ range $i, $w := .Words }}{{ if $i }},{{ end }}{{ $w }}{{ end }}
{{ range $k, $v := .Object.Labels }}{{ $k }}={{ $v }} {{ end }}{{ range 3 }}{{ . }}{{ end }}
{{ $i := 0 }}{{ $w := "" }}{{ range $i, $w = .Words }}{{ end }}{{ $i }}{{ $w }}
{{ range $x := .None }}a{{ else }}{{ $x }}{{ end }}{{ range .Null }}a{{ else }}b{{ end }}
{{ range .Words }}{{ if not . }}{{ continue }}{{ else if eq . "c" }}{{ break }}{{ end }}x{{ end }}
{{ range 2 }}{{ range $.None }}{{ else }}a{{ break }}b{{ end }}c{{ end }}
{{ range 2 }}{{ range $.None }}{{ else }}a{{ continue }}b{{ end }}c{{ end }}
{{ or 1 (div 1 0) }} {{ and 0 (div 1 0) }} {{ 3 | and 1 2 }} {{ 0 | or "" }} {{ and nil 1 }}
{{ eq .Null nil }} {{ eq .Missing "a" }} {{ eq .Words nil }} {{ eq 1 1 "a" }} {{ lt "é" "z" }}
{{ index .Object "Labels" "app.io/name" }} {{ index "é" 1 }} {{ index .Words }} {{ index . "x" }}
{{ len .Wide }} {{ trunc 2 .Wide }} {{ trunc -3 .Wide | quote }} {{ substr 2 9 .Wide | toJson }}
{{ print (trunc 1 "é") (substr 1 2 "é") }} {{ upper "straße" }} {{ title "élan o'neil a_b a.b" }}
{{ printf "%*d|%-*d|%.*f" 4 1 4 2 1 2.55 }} {{ printf "%d" }} {{ printf "%" 1 nil }}
{{ printf "%#x %#o %#b %#q %#q % #x %+q %[9]d" 255 8 5 "a" "`" "ab" "é" }} {{ printf "%d" nil }}
{{ printf "%5v|%d|%s|%q" .Object.Labels .Words .Time .Time }} {{ printf "%T %T" .Words .Strings }}
{{ html "<a href='x'>&\"" }} {{ js "<'\"=\\\n\u2028é>" }} {{ urlquery "a b/é~*" }} {{ html nil }}
{{ toJson "<\u2028\x7f\x01\b\n>" }} {{ toJson (list 1e21 1e20 1e-7 1e-6 1.5e-10 100.0 .Time) }}
{{ toPrettyJson (dict "a" (list) "b" (dict) "c" .Mixed) }} {{ toJson (rest (list)) }}
{{ mustFromJson "[1, 2e6, null]" }} {{ (fromJson `{"a": {"b": 1}}`).a.b }} {{ toJson .Null }}
{{ add 9223372036854775807 1 }} {{ div -7 2 }} {{ mod -7 2 }} {{ mul 1.9 "2" true }} {{ add }}
{{ int "0x1F" }} {{ int "010" }} {{ int "3.0" }} {{ int "a" }} {{ atoi "010" }} {{ atoi " 1" }}
{{ addf 0.1 0.2 }} {{ divf 2 3 }} {{ round 2.345 2 }} {{ round -2.5 0 }} {{ round 2.3 0 0.2 }}
{{ snakecase "FailedScheduling" }} {{ kebabcase "OOMKilled now" }} {{ snakecase "http2xx" }}
{{ snakecase "Bld4Floor3rd" }} {{ snakecase "HTTP20xOK" }}
{{ camelcase "failed_to_pull" }} {{ swapcase "Back-Off now" }} {{ initials "Back off" }}
{{ sha512sum "a" }} {{ b32dec "ME======" }} {{ dir "a" }} {{ base "/" }} {{ clean "//a/" }}
{{ keys .Object | sortAlpha }} {{ values (dict "a" 1) }} {{ dict "a" }}
{{ $d := dict }}{{ $_ := set $d "a" 1 }}{{ $_ := set (deepCopy $d) "b" 2 }}{{ $d }}
{{ merge (dict "a" (dict "b" 1 "c" "")) (dict "a" (dict "b" 2 "c" 3)) (dict "a" (dict "c" 4)) }}
{{ mergeOverwrite (dict "a" (dict "b" 1 "d" 1)) (dict "a" (dict "b" 0)) (dict "e" 4) }}
{{ uniq (list 1 1.0 true 1 (list 1) (list 1)) }} {{ has 1 .Null }} {{ mustFirst .Words }}
{{ kindOf .Words }} {{ kindOf .Null }} {{ kindOf .Time }} {{ typeOf 1.5 }} {{ typeIs "int" 1 }}
{{ regexSplit "" "aé" -1 }} {{ regexSplit "a*" "baaac" -1 }} {{ regexSplit "," "" -1 | len }}
{{ date "2006-01-02 15:04 MST" 1772331249 }} {{ htmlDate .Time }} {{ gt now.Year 2000 }}
{{ htmlDateInZone .Time "America/Lima" }} {{ dateInZone "15:04 MST" .Time "America/Lima" }}
{{ toDate "2006-01-02" "2026-02-28" }} {{ toDate "2006-01-02" "2026-02-30" }} {{ toDate "06" "x" }}
{{ mustToDate "Mon, 02 Jan 06 3:04:05PM -0700" "sun, 01 MAR 26 12:14:09.5AM +0530" }}
{{ toDate "January _2 2006 15:04:05.000 MST" "March  1 2026 02:14:09.120 UTC" | toJson }}
{{ toDate "2006.002" "2024.060" }} {{ mustDateModify "+1h.5m" .Time }} {{ duration "3725" }}
{{ .Time.Month }} {{ .Time.Weekday.String }} {{ printf "%02d" .Time.Month }} {{ int .Time.Weekday }}
{{ .Time.Unix }} {{ .Time.UnixMicro }} {{ .Time.UnixNano }} {{ .Time.Nanosecond }} {{ .Time.Day }}
{{ .Time.YearDay }} {{ .Time.Minute }} {{ .Time.Second }} {{ .Time.IsZero }} {{ .Time.Local }}
{{ .Time.Add 1500 }} {{ .Time.Truncate 3600000000000 }} {{ .Time.Equal .Time }}
{{ now.After .Time }} {{ .Time.String }} {{ atoi "99999999999999999999" }} {{ atoi "-00" }}
{{ with .Time.Sub (dateModify "90m1.6s" .Time) }}{{ . }} {{ .Hours }} {{ .Minutes }}{{ end }}
{{ with .Time.Sub (dateModify "1.5s" .Time) }}{{ .Seconds }} {{ .Round 1000000000 }}{{ end }}
{{ with .Time.Sub (dateModify "1.5ms" .Time) }}{{ .Milliseconds }} {{ .Truncate 1000000 }}{{ end }}
{{ ago now }} {{ durationRound (dateModify "-49h" now) }} {{ "15:04" | .Time.Format }}
""".strip().splitlines()

REFUSED = (
    r"""
{{ ; {{ }} ; {{ .Reason } ; {{ "a }} ; {{ `a }} ; {{ 'ab' }} ; {{ "\d" }} ; {{ "\'" }}
{{ "\ud800" }} ; {{ "\400" }} ; {{ '' }} ; {{ 0x }} ; {{ 1.2.3 }} ; {{ 0x1.8 }}
{{ 08 }} ; {{ 1a }} ; {{ 1__0 }} ; {{ 1e999 }} ; {{ 9223372036854775808 }} ; {{ - }} ; {{ 1+2 }}
{{ /* a */ }} ; {{/* a */ }} ; {{/* a }} ; {{-.Count}} ; {{ .Count-}} ; {{ .a-b }} ; {{ ..a }}
{{ if 1 }} ; {{ end }} ; {{ else }} ; {{ if }}{{ end }} ; {{ if 1 }}{{ else }}{{ else }}{{ end }}
{{ range 1 }}{{ else if 1 }}{{ end }} ; {{ if 1 }}{{ else with 1 }}{{ end }} ; {{ break }}
{{ range 1 }}{{ else }}{{ continue }}{{ end }} ; {{ range 1 }}{{ break 1 }}{{ end }}
{{ $x }} ; {{ $x = 1 }} ; {{ $x := $x }} ; {{ $x, $y := 1 }} ; {{ $x := 1 }}{{ $x=2 }}
{{ if 1 }}{{ $x := 1 }}{{ end }}{{ $x }} ; {{ range $x, $y, $z := .Words }}{{ end }}
{{ (1 }} ; {{ 1) }} ; {{ () }} ; {{ print(1) }} ; {{ "a".b }} ; {{ | 1 }} ; {{ 1 | 2 }} ; {{ 1 2 }}
{{ nil }} ; {{ nope }} ; {{ upper }} ; {{ upper "a" "b" }} ; {{ print upper }} ; {{ print end }}
{{ upper 1 }} ; {{ upper .Missing }} ; {{ .Null | upper }} ; {{ repeat 1.5 "a" }} ; {{ first 1 }}
{{ .Reason.a }} ; {{ .Null.a }} ; {{ .Reason 1 }} ; {{ 1 | .Reason }} ; {{ .Time.Format }}
{{ len 1 }} ; {{ len nil }} ; {{ index .Words 5 }} ; {{ index .Words -1 }} ; {{ index .Null "a" }}
{{ index .Object 1 }} ; {{ eq 1 1.0 }} ; {{ eq 1 true }} ; {{ eq .Words .Words }} ; {{ eq 1 }}
{{ lt true false }} ; {{ lt .Missing 1 }} ; {{ range "a" }}{{ end }} ; {{ div 1 0 }}
{{ divf 1 0 }} ; {{ substr 9 1 "a" }} ; {{ indent -1 "a" }} ; {{ ternary 1 2 3 }} ; {{ has 1 2 }}
{{ range $i, $x := 2 }}{{ end }} ; {{ regexFind "(" "a" }} ; {{ mustRegexMatch "a**" "a" }}
{{ mustToDate "2006" "x" }} ; {{ mustDateModify "1d" .Time }} ; {{ mustFromJson "{" }}
""".strip()
    .replace("\n", " ; ")
    .split(" ; ")
)


def differences(texts, outcomes):
    both = zip(texts, map(here, texts), outcomes, strict=True)
    return [{"template": text, "here": ours, "go": go} for text, ours, go in both if ours != go]


def test_the_table_renders_as_in_go(tmp_path):
    outcomes = in_helm(RENDERED, tmp_path)
    assert differences(RENDERED, outcomes) == []
    assert ERROR not in outcomes


def test_what_go_refuses_is_refused(tmp_path):
    outcomes = in_helm(REFUSED, tmp_path)
    assert differences(REFUSED, outcomes) == []
    assert set(outcomes) == {ERROR}


@pytest.mark.slow
def test_random_templates_render_as_in_go(tmp_path):
    texts = [Generator(seed).template() for seed in range(1000)]
    outcomes = in_helm(texts, tmp_path)
    assert differences(texts, outcomes) == []
    assert 100 < outcomes.count(ERROR) < 400


def test_every_function_is_compared_under_one_of_its_names():
    words = " ".join([*RENDERED, *FORMS.values()]).replace("(", " ").replace(";", " ").split()
    compared = {FUNCTIONS[word] for word in words if word in FUNCTIONS}
    # `helm lint` ignores `fail`.
    assert [name for name in FUNCTIONS if FUNCTIONS[name] not in compared] == ["fail"]
