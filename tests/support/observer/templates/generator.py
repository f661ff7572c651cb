"""Random templates over `helm.DOT`. Most are well typed, and some are damaged on purpose."""

import random
import re
from contextlib import contextmanager

# For each kind of value, its simple forms, and forms in which `<kind>` stands for another operand.
# An `int` is Go's own, which Sprig's `int64` cannot stand in for.
LEAVES = {
    "text": [
        *("$.Reason", "$.Message", "$.Wide", "$.Lines", "$.Empty", "$.Object.Name", '""', '"a"'),
        *('" "', '"-"', '"a,b,,c"', '"42"', '"-7"', '"1.50"', '"o"', r'"\t\u00e9\x41\101\\"'),
        *("`a\\n}}`", '"it\'s"', '"/a/../b/c.txt"', "$.Strings._0", '"é"', '"ab ab  abab"'),
    ],
    "int": ["0", "1", "2", "3", "5", "12", "-1", "-4", "0x0A", "07", "0b11", "+2", "$.Count"],
    "float": ["$.Ratio", "0.1", "-2.75", "1e6", "1.5e-7", "100.0", "123456789.25", ".5", "0.0"],
    "bool": ["true", "false", "$.Yes", "$.No"],
    "list": ["$.Words", "$.Mixed", "$.None"],
    "map": ["$.Object", "$.Object.Labels"],
    "time": ["$.Time"],
    "any": ["$.Null", "$.Missing", "$.Strings", "'x'", "9223372036854775807", "1_000"],
    "pattern": [
        *('"a"', '"[a-z]+"', '"b*"', '""', '"^"', '"$"', r"`\s+`", r"`(\w)(\w)?`", r"`\b`"),
        *('"(?i)B"', '"(?P<x>[ao]),?"', '"."', r"`\pL{2}`", '"a|"', '"(?m)^."'),
    ],
    "replacement": ['""', '"_"', '"$1"', '"${1}x$2"', '"$1x"', '"$x$$"', '"[$0]"', '"$"'],
    "change": ['"1h"', '"-1.5h"', '"36h10m"', '"250ms"', '"soon"', '"-9000h"', '"1us"'],
    "zone": ['"UTC"', '"Asia/Kolkata"', '"America/New_York"', '"Nowhere"', '"Local"'],
}
FORMS = {
    "text": """
        upper <text>; lower <text>; title <text>; untitle <text>; trim <text>; nospace $.Lines
        trimAll <text> <text>; trimPrefix <text> <text>; trimSuffix <text> <text>
        trunc <int> <text>; substr <int> <int> <text>; abbrev <int> <text>; repeat <int> <text>
        replace <text> <text> <text>; indent <int> <text>; nindent <int> <text>; wrap <int> <text>
        wrapWith <int> <text> <text>; quote <any> <any>; squote <any>; cat <any> <any>
        plural <text> <text> <int>; toString <any>; join <text> <list>; print <any> <any> <any>
        println <any> <any>; html <any>; js <text>; urlquery <any> <any>; toJson <any>
        toPrettyJson <any>; toRawJson <any>; b64enc <text>; b64dec (b64enc <text>); b32enc <text>
        sha1sum <text>; sha256sum <text>; adler32sum <text>; base <text>; dir <text>; ext <text>
        clean <text>; default <text> <text>; ternary <text> <text> <bool>; seq <int> <int> <int>
        printf <verb> <text>; printf <verb> <int>; printf <float_verb> <float>; printf <verb> <bool>
        printf <verb> $.Words; printf "%v|%s" <any>; printf "%[2]v %[1]v %%" <any> <any>
        regexFind <pattern> <text>; regexReplaceAll <pattern> <text> <replacement>
        regexReplaceAllLiteral <pattern> <text> <replacement>; regexQuoteMeta <text>
        date <layout> <time>; dateInZone <layout> <time> <zone>; <time>.Format <layout>
        unixEpoch <time>; duration (int64 <int>); durationRound <change>; index $.Strings <text>
        (<time>.Sub <time>).String; join "," (splitList <text> <text>); seq <int>
    """,
    # These stay small, since Go bounds neither a range nor a repeat.
    "int": "len <text>; len <list>; len <map>; int (mod <any> 20); <time>.Hour",
    "float": """
        float64 <text>; addf <float> <int>; subf <float> <float>; mulf <float> <float>
        divf <float> <any>; maxf <float> <int>; minf <float> <float>; floor <float>; ceil <float>
        round <float> <int>
    """,
    "bool": """
        eq <text> <text>; eq <int> <int> <int>; ne <text> <text>; lt <int> <int>; le <text> <text>
        gt <float> <float>; ge <int> <int>; eq <any> <text>; lt <any> <int>; not <any>; empty <any>
        contains <text> <text>; hasPrefix <text> <text>; hasSuffix <text> <text>; has <text> <list>
        hasKey <map> <text>; regexMatch <pattern> <text>; all <any> <any>; any <any> <any>
        <time>.Before <time>; kindIs "string" <any>; deepEqual <map> <map>
    """,
    "list": """
        list <any> <any>; list; append <list> <any>; prepend <list> <text>; rest <list>
        initial <list>; reverse <list>; uniq $.Words; compact <list>; concat <list> <list>
        without <list> <text>; toStrings <list>; splitList <text> <text>; until <int>
        untilStep <int> <int> <int>; regexFindAll <pattern> <text> <int>; pluck "Kind" <map> <map>
        regexSplit <pattern> <text> <int>; sortAlpha (list <text> <text> <int>)
    """,
    "map": """
        dict <text> <any> "k" <any>; dict; pick <map> "Kind" <text>; omit <map> "tier" <text>
        set (dict "a" 1) <text> <any>; unset (dict "a" 1 "b" 2) <text>; fromJson (toJson <map>)
        merge (dict "tier" <text>) <map>; mergeOverwrite (dict "tier" <text>) <map>
    """,
    "time": "dateModify <change> <time>; <time>.UTC; <time>.AddDate 1 -14 30",
    "any": """
        and <any> <any>; or <any> <any> <any>; coalesce <any> <any>; default <any> <any>
        add <any> <int>; sub <int> <text>; mul <any> <any>; div <any> <int>; mod <any> <int>
        max <int> <any>; min <int> <float>; add1 <any>; first <list>; last <list>; get <map> <text>
        index <list> <int>; index <map> <text>; split <text> <text>; splitn <text> <int> <text>
        dig "Labels" "tier" <text> <map>; slice (list 1 2 3 4) <int> <int>; upper <any>
        len <any>; <map>.Name; int <any>; atoi <text>; chunk 2 <list>; <time>.UnixMilli
    """,
}
VALUE_KINDS = ("text", "text", "int", "float", "bool", "list", "map", "time")
LAYOUT_ELEMENTS = """
    2006 06 01 1 Jan January 02 2 _2 002 __2 Mon Monday 15 03 3 04 4 05 5 PM pm MST Z07:00 -0700 -07
    Z0700 -07:00:00 .000 .999 ,000000 .999999999 T Z - : / Month _
""".split()  # noqa: SIM905
TEXTS = ["", "a", " ", " b ", "\n", "\n  c\t", "é", "}", "-", "{ "]
DAMAGE = [
    "",
    "",
    "(",
    ")",
    "|",
    "{{",
    "}}",
    '"',
    " ",
    "-",
    ",",
    ":=",
    "end",
    "else",
    "/*",
    "'",
    "@",
]


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._variables = []
        self._pick = self._random.choice

    def template(self):
        text = self._body(depth=2, in_loop=False)
        if self._chance(0.15):
            pieces = re.findall(r"\{\{|\}\}|[\w$.]+|.", text, re.DOTALL)
            pieces[self._random.randrange(len(pieces))] = self._pick(DAMAGE)
            text = "".join(pieces)
        return text

    def _chance(self, probability):
        return self._random.random() < probability

    @contextmanager
    def _scope(self, *variables):
        before = self._variables
        self._variables = [*before, *variables]
        yield
        self._variables = before

    def _body(self, depth, in_loop, *variables):
        with self._scope(*variables):
            count = self._random.randint(1, 3)
            nodes = [self._pick(TEXTS) + self._node(depth, in_loop) for _ in range(count)]
        return "".join(nodes) + self._pick(TEXTS)

    def _action(self, inside):
        return (
            self._pick(["{{", "{{ ", "{{- ", "{{\n"]) + inside + self._pick(["}}", " }}", " -}}"])
        )

    def _node(self, depth, in_loop):
        choices = ["print"] * 5 + ["declare", "assign", "comment"]
        choice = self._pick(choices + ["if", "with", "range"] * depth + ["jump"] * in_loop)
        if choice in ("if", "with"):
            return self._choice(choice, depth - 1, in_loop)
        if choice == "range":
            return self._range(depth - 1, in_loop)
        if choice == "jump":
            jump = self._action(self._pick(["break", "continue"]))
            return self._action(f"if {self._pipeline('bool')}") + jump + self._action("end")
        if choice == "comment":
            return self._pick(["{{/* a }} */}}", "{{- /* b\n */ -}}"])
        if choice == "declare":
            kind = self._pick(VALUE_KINDS)
            name, value = f"${kind}{self._pick('12')}", self._pipeline(kind)
            self._variables.append((name, kind))
            return self._action(f"{name} := {value}")
        if choice == "assign" and (named := [each for each in self._variables if each[0] != "."]):
            name, kind = self._pick(named)
            return self._action(f"{name} = {self._pipeline(kind)}")
        return self._action(self._pipeline("any"))

    def _choice(self, word, depth, in_loop):
        text = ""
        for opening in [word, f"else {word}"][: self._random.randint(1, 2)]:
            text += self._action(f"{opening} {self._pipeline('any')}")
            text += self._body(depth, in_loop, *[(".", "any")] * (word == "with"))
        return text + self._ending(depth, in_loop)

    def _range(self, depth, in_loop):
        names = self._pick([[], ["$item"], ["$key", "$item"]])
        over = self._pipeline(self._pick(["list", "list", "map", "int"]))
        opening = self._action(f"range {', '.join(names)}{' :=' * bool(names)} {over}")
        body = self._body(depth, True, *[(name, "any") for name in (".", *names)])
        return opening + body + self._ending(depth, in_loop)

    def _ending(self, depth, in_loop):
        otherwise = self._action("else") + self._body(depth, in_loop) if self._chance(0.4) else ""
        return otherwise + self._action("end")

    def _pipeline(self, kind, depth=2):
        if kind == "any" and self._chance(0.7):
            kind = self._pick(VALUE_KINDS)
        if depth == 0 or kind not in FORMS or self._chance(0.25):
            return self._leaf(kind)
        form = self._pick(re.split(r"[;\n]", FORMS[kind].strip())).strip()
        piped = ""
        if (last := re.fullmatch(r"(.*) <(\w+)>", form)) and self._chance(0.4):
            form, piped = last[1], self._pipeline(last[2], depth - 1) + self._pick([" | ", "|"])
        return piped + re.sub(r"<(\w+)>", lambda found: self._operand(found[1], depth - 1), form)

    def _operand(self, kind, depth):
        return f"({self._pipeline(kind, depth)})" if self._chance(0.5) else self._leaf(kind)

    def _leaf(self, kind):
        if kind in ("verb", "float_verb"):
            flags = self._pick(["", "", "-", "+", "0", " ", "+0", "-0"])
            size = self._pick(["", "", "3", "9"]) + self._pick(["", "", ".0", ".2", ".7"])
            verb = self._pick("vvssddqxXobcUeftTz" if kind == "verb" else "veEffgGsd")
            return f'"[%{flags}{size}{verb}]"'
        if kind == "layout":
            elements = self._random.choices(LAYOUT_ELEMENTS, k=4)
            return f'"{self._pick(["", " ", "-"]).join(elements)}"'
        variables = [name for name, its_kind in self._variables if kind in (its_kind, "any")]
        if variables and self._chance(0.4):
            return self._pick(variables)
        if kind == "any" and self._chance(0.8):
            kind = self._pick(VALUE_KINDS)
        return self._pick(LEAVES[kind])
