"""Every function by its name, and what to say of a name that is not among them."""

import re
from difflib import get_close_matches

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.functions import (
    arithmetic,
    builtin,
    dates,
    defaults,
    dicts,
    encodings,
    lists,
    patterns,
    printf,
    strings,
)

_TOPICS = (builtin, printf, strings, defaults, arithmetic, dates, lists, dicts, patterns, encodings)
_OLD_NAMES = {
    "trimall": "trimAll",
    "biggest": "max",
    "tuple": "list",
    "push": "append",
    "date_in_zone": "dateInZone",
    "date_modify": "dateModify",
    "must_date_modify": "mustDateModify",
}
# Sprig has a `must` form of each of these. Here both forms report a fault.
_WITH_MUST = (
    *("toJson", "toPrettyJson", "toRawJson", "deepCopy", "merge", "mergeOverwrite", "slice"),
    *("first", "last", "rest", "initial", "append", "push", "prepend", "reverse", "uniq"),
    *("compact", "without", "has", "chunk", "regexMatch", "regexFind", "regexFindAll"),
    *("regexReplaceAll", "regexReplaceAllLiteral", "regexSplit"),
)

FUNCTIONS: dict[str, Function] = {
    name: function for topic in _TOPICS for name, function in topic.FUNCTIONS.items()
}
FUNCTIONS |= {old: FUNCTIONS[name] for old, name in _OLD_NAMES.items()}
FUNCTIONS |= {f"must{name[0].upper()}{name[1:]}": FUNCTIONS[name] for name in _WITH_MUST}

_LEFT_OUT = {
    "env|expandenv": "templates cannot read the environment, which holds tokens; "
    "write ${NAME}, which is filled in when the file is loaded",
    "getHostByName": "templates cannot use the network",
    r"rand[A-Z]\w+|shuffle|uuidv4": "a record that is sent again must render the same; "
    "for an ID, use .UID",
    r"gen[A-Z]\w+|buildCustomCert|derivePassword|bcrypt|htpasswd|(en|de)cryptAES": "templates "
    "make no keys, certificates or passwords",
    "call": "a record holds no functions",
    "include|tpl|required|lookup|toYaml|fromYaml": "it is Helm's, not Go's or Sprig's",
    r"abbrevboth|add1f|toDecimal|typeIsLike|isAbs|os[A-Z]\w+|semver(Compare)?|url(Parse|Join)": (
        "it is one of Sprig's rarer ones"
    ),
}


def why_unknown(name: str) -> str:
    for names, reason in _LEFT_OUT.items():
        if re.fullmatch(names, name):
            return f"the function {name} is not supported: {reason}"
    by_lower_case = {each.lower(): each for each in reversed(FUNCTIONS)}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7):
        return f"unknown function {name}; did you mean {by_lower_case[nearest[0]]}?"
    return f"unknown function {name}" + (f"; for a field, write .{name}" * name[0].isupper())
