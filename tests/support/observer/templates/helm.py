"""Rendering templates both here and in real Go, through Helm's `tpl`."""

import base64
import json
import os
import re
import subprocess
from datetime import UTC, datetime

from oarlock.sandbox import tools
from oarlock_observer.templates import StringMap, Template, TemplateError, Time

ERROR = "an error"
PLAIN = {
    "Reason": "BackOff",
    "Message": 'Back-off pulling image "nginx:1.27" for <app> & more',
    "Wide": "héllo, 世界 🙂",
    "Lines": " one\n\ttwo \n",
    "Empty": "",
    "Ratio": 2.5,
    "Yes": True,
    "No": False,
    "Null": None,
    "Words": ["b", "a", "", "c", "a"],
    "Mixed": [1.5, "x", None, True, [], {"k": "v"}],
    "None": [],
    "Object": {"Kind": "Pod", "Name": "web-0", "Labels": {"tier": "db", "app.io/name": "web"}},
}
DOT = PLAIN | {
    "Count": 3,
    "Time": Time.of(datetime(2026, 3, 1, 2, 14, 9, 120000, UTC)),
    "Strings": StringMap(_0="x", _1="y"),
}
# The same in Helm. `helm lint` goes on after a chart that fails, and prints why it did, so each
# template gets a chart that fails: with the template's error, or else for want of a template
# whose name holds the output.
_CHART_TEMPLATE = """
{{- $dot := .Values.plain | fromJson }}
{{- $_ := set $dot "Count" 3 }}
{{- $_ := set $dot "Time" (toDate "2006-01-02T15:04:05Z07:00" "2026-03-01T02:14:09.12Z") }}
{{- $_ := set $dot "Strings" (split "," "x,y") }}
{{- include (printf "OUTPUT(%s)" (tpl (b64dec .Values.text) $dot | b64enc)) . }}
"""


def in_helm(texts, directory):
    """The output of each template, or `ERROR`, from one run of Helm."""
    charts = [directory / str(number) for number in range(len(texts))]
    for chart, text in zip(charts, texts, strict=True):
        values = {"plain": json.dumps(PLAIN), "text": base64.b64encode(text.encode()).decode()}
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: case, version: 1.0.0}")
        (chart / "values.yaml").write_text(json.dumps(values))
        (chart / "templates" / "case.yaml").write_text(_CHART_TEMPLATE)
    command = [tools.ensure("helm"), "lint", *charts]
    environment = os.environ | {"TZ": "UTC"}
    result = subprocess.run(command, capture_output=True, env=environment, timeout=120)
    reports = result.stdout.decode(errors="replace").split("==> Linting ")[1:]
    assert len(reports) == len(texts), result.stderr
    return [_outcome(report) for report in reports]


def _outcome(report):
    if output := re.search(r"OUTPUT\(([\w+/=]*)\)", report):
        text = base64.b64decode(output[1]).decode(errors="surrogateescape")
        return re.sub("[\udc80-\udcff]", "\ufffd", text)
    assert "error calling tpl" in report, report
    return ERROR


def here(text):
    """Like `in_helm`, and as there with no `<no value>`."""
    try:
        return Template(text).render(DOT, now=datetime.now(UTC)).replace("<no value>", "")
    except TemplateError as error:
        if error.__cause__:
            raise  # A fault in the engine, not one in the template.
        return ERROR
