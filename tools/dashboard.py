"""Lays rows of panels out as a Grafana dashboard, in JSON."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24


@dataclass(frozen=True)
class Stat:
    title: str
    description: str
    query: str
    unit: str = "none"
    colours: tuple[tuple[str, float], ...] = (("green", 0), ("red", 1))
    """Each colour, and the value from which it holds."""

    def panel(self) -> Json:
        # Grafana gives "No data" the first step's colour, which must not look healthy.
        colours = [("text", None), *self.colours]
        steps = [{"color": colour, "value": value} for colour, value in colours]
        defaults = {"unit": self.unit, "thresholds": {"mode": "absolute", "steps": steps}}
        return {
            "type": "stat",
            "targets": [{"refId": "A", "expr": self.query, "instant": True}],
            "fieldConfig": {"defaults": defaults, "overrides": []},
            "options": {"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}},
        }


@dataclass(frozen=True)
class Graph:
    title: str
    description: str
    query: str
    legend: str
    unit: str = "short"

    def panel(self) -> Json:
        return {
            "type": "timeseries",
            "targets": [{"refId": "A", "expr": self.query, "legendFormat": self.legend}],
            "fieldConfig": {"defaults": {"unit": self.unit, "min": 0}, "overrides": []},
            "options": {"tooltip": {"mode": "multi", "sort": "desc"}},
        }


Rows = dict[str, list[Stat] | list[Graph]]


def dashboard_file(rows: Rows) -> str:
    dashboard = {
        "uid": "oarlock",
        "title": "Oarlock",
        "tags": ["oarlock", "kubernetes"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": _variables()},
        "panels": [{"id": id_, **panel} for id_, panel in enumerate(_lay_out(rows), 1)],
    }
    return json.dumps(dashboard, indent=2) + "\n"


def _variables() -> list[Json]:
    source = {"name": "datasource", "label": "Data source", "type": "datasource"}
    return [
        source | {"query": "prometheus"},
        {
            "name": "namespace",
            "label": "Installed in",
            "type": "query",
            "datasource": _SOURCE,
            "query": 'label_values(up{job="oarlock-gateway"}, namespace)',
            "refresh": 2,
            "current": {"text": "oarlock-system", "value": "oarlock-system"},
        },
    ]


def _lay_out(rows: Rows) -> list[Json]:
    panels: list[Json] = []
    top = 0
    for title, row in rows.items():
        heading = {"x": 0, "y": top, "w": _GRID_WIDTH, "h": 1}
        panels.append({"type": "row", "title": title, "gridPos": heading, "panels": []})
        across, height = (6, 4) if isinstance(row[0], Stat) else (3, 8)
        width = _GRID_WIDTH // across
        for index, each in enumerate(row):
            line, column = divmod(index, across)
            place = {"x": column * width, "y": top + 1 + line * height, "w": width, "h": height}
            about = {"title": each.title, "description": each.description}
            panels.append(about | {"gridPos": place, "datasource": _SOURCE} | each.panel())
        top += 1 + (line + 1) * height
    return panels
