"""Each of these would take hours or all memory, were it not refused before the work is done."""

from datetime import UTC, datetime

import pytest

from oarlock_observer.templates import StringMap, Template, TemplateError, TemplateSyntaxError
from oarlock_observer.templates.limits import MAX_DEPTH, MAX_SOURCE, MAX_TEXT

NOW = datetime(2026, 3, 1, tzinfo=UTC)
STEPS, TEXT, DEPTH = "more than 100,000 steps", "more than 1,048,576 characters", "50 levels deep"
DOT = {"Long": "a" * 500_000, "Lines": "\n" * 500_000}


def doubling(start, step, end="{{ $x }}"):
    return f"{{{{ $x := {start} }}}}{{{{ range 99 }}}}{{{{ $x = {step} }}}}{{{{ end }}}}{end}"


TOO_MUCH = {
    "an empty loop": ("{{ range 999999999999 }}{{ end }}", STEPS),
    "loops in loops": ("{{ range 999 }}" * 5 + "{{ end }}" * 5, STEPS),
    "plain text in a loop": ("{{ range 9999 }}" + "a" * 999 + "{{ end }}", TEXT),
    "a field in a loop": ("{{ range 9999 }}{{ $.Long }}{{ end }}", TEXT),
    "work that is thrown away": ("{{ range 9999 }}{{ $_ := sha1sum $.Long }}{{ end }}", STEPS),
    "repeat": ('{{ repeat 999999999999 "a" }}', TEXT),
    "a wide indent": ('{{ indent 999999999999 "a" }}', TEXT),
    "an indent of many lines": ("{{ nindent 999999 .Lines }}", TEXT),
    "replace": ('{{ replace "" .Long .Long }}', TEXT),
    "join": ("{{ join .Long (until 30000) }}", TEXT),
    "wrapWith": ("{{ wrapWith 20 .Long .Long }}", TEXT),
    "split": ('{{ splitList "" .Long }}', STEPS),
    "until": ("{{ until 999999999999 }}", STEPS),
    "seq": ("{{ seq 1 -999999999999 }}", STEPS),
    "a width": ('{{ printf "%999999999999d" 1 }}', TEXT),
    "a precision": ('{{ printf "%.*f" 999999999999 1.0 }}', TEXT),
    "a width for each item": ('{{ printf "%999999d" (until 9999) }}', STEPS),
    "one value many times": ('{{ printf (repeat 9999 "%[1]s") .Long }}', STEPS),
    "a replacement": ('{{ regexReplaceAllLiteral "" .Long .Long }}', STEPS),
    "a group many times": ('{{ regexReplaceAll ".*" .Long (repeat 99999 "$0") }}', STEPS),
    "a search to the end for each match": ('{{ regexFindAll "a*b|a" .Long -1 }}', STEPS),
    "a large pattern": ('{{ regexMatch `(\\pL{99}){9}` "a" }}', "pattern too large"),
    "a long pattern": ('{{ regexMatch .Long "a" }}', "at most 8,192 characters"),
    "a long date layout": ("{{ date .Long now }}", "at most 256 characters"),
    "a string that doubles": (doubling('"a"', "print $x $x"), STEPS),
    "a string that doubles its escapes": (doubling('"a"', "quote $x"), f"{TEXT}|{STEPS}"),
    "a list that doubles": (doubling("list 1", "concat $x $x"), STEPS),
    "a list that holds another twice": (doubling("1", "list $x $x"), DEPTH),
    "a shallower one": (doubling("1", "list $x $x").replace("99", "40"), STEPS),
    "a map that holds itself": (doubling("dict", 'set $x "a" $x', "{{ toJson $x }}"), DEPTH),
    "deep JSON": ('{{ fromJson (print (repeat 99 "[") (repeat 99 "]")) }}', DEPTH),
}


@pytest.mark.parametrize(("text", "limit"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_too_much_work_is_refused(text, limit):
    with pytest.raises(TemplateError, match=limit):
        Template(text).render(DOT, now=NOW)


@pytest.mark.parametrize(
    "nest",
    [
        lambda depth: "{{ with 1 }}" * depth + "{{ . }}" + "{{ end }}" * depth,
        lambda depth: "{{ " + "print (" * depth + "1" + ")" * depth + " }}",
    ],
    ids=["blocks", "parentheses"],
)
def test_nesting_is_bounded(nest):
    assert Template(nest(MAX_DEPTH)).render(None, now=NOW) == "1"
    with pytest.raises(TemplateSyntaxError, match=DEPTH):
        Template(nest(MAX_DEPTH + 1))


def test_a_long_template_is_refused():
    with pytest.raises(TemplateSyntaxError, match="at most 131,072 characters"):
        Template("{{ 1 }}".ljust(MAX_SOURCE + 1))


def test_long_chains_are_not_nesting():
    choices = "{{ if 0 }}" + "{{ else if 0 }}" * 1000 + "{{ else }}a{{ end }}"
    assert Template(choices + "{{ 0" + " | add1" * 1000 + " }}").render(None, now=NOW) == "a1000"


def test_numbers_do_not_grow():
    assert Template(doubling("2", "mul $x $x")).render(None, now=NOW) == "0"


def test_the_longest_text_is_allowed():
    assert len(Template(f'{{{{ repeat {MAX_TEXT} "a" }}}}').render(None, now=NOW)) == MAX_TEXT


def test_the_largest_annotations_can_be_used_freely():
    annotations = StringMap({f"key{number}": "a" * 1000 for number in range(256)})
    template = Template(
        "{{ range $key, $_ := . }}{{ index $ $key | trunc 1 }}{{ end }}{{ toJson . | quote | len }}"
    )
    assert template.render(annotations, now=NOW) == "a" * 256 + "259989"
