"""A record on its way to a sink, and the forms in which it can be sent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import msgspec

from oarlock.keys import Object
from oarlock_observer.model.extras import Annotations, Extras, without
from oarlock_observer.model.records import Record, to_line
from oarlock_observer.payload.context import context_of
from oarlock_observer.payload.event import de_dot_keys, de_dotted, exporter_event
from oarlock_observer.routing.sink_config import JsonConfig
from oarlock_observer.routing.templated import map_layout
from oarlock_observer.sinks.options import SinkOptions
from oarlock_observer.templates import Struct, Template, html_safe


@dataclass
class Outgoing:
    """Whatever renders a template raises TemplateError."""

    record: Record
    options: SinkOptions
    now: datetime
    extras: Extras | None = None
    annotations: Annotations | None = None
    _contexts: dict[bool, Struct] = field(default_factory=dict, init=False, repr=False)
    _texts: dict[tuple[object, ...], str] = field(default_factory=dict, init=False, repr=False)

    @property
    def seq(self) -> int:
        return self.record.seq

    @cached_property
    def event(self) -> Object:
        """The exporter's JSON."""
        name, omitted = self.options.cluster_name, self.options.omit_annotations
        return exporter_event(
            self.record, self.extras, self.annotations, cluster_name=name, omitted=omitted
        )

    def context(self, *, de_dot: bool = False) -> Struct:
        """The dot of its templates."""
        if de_dot not in self._contexts:
            annotations = without(self.record.annotations, self.options.omit_annotations)
            record = msgspec.structs.replace(self.record, annotations=annotations)
            event = de_dotted(self.event) if de_dot else self.event
            self._contexts[de_dot] = context_of(event, _de_dotted(record) if de_dot else record)
        return self._contexts[de_dot]

    def render(
        self,
        template: Template,
        escape: Callable[[str], str] | None = None,
        *,
        de_dot: bool = False,
    ) -> str:
        """`escape` is applied to what each action writes. Each text is rendered only once."""
        if template.is_plain:
            return template.text
        key = (template, escape, de_dot)
        if key not in self._texts:
            dot = self.context(de_dot=de_dot)
            self._texts[key] = template.render(dot, now=self.now, escape=escape)
        return self._texts[key]

    def payload(self, config: JsonConfig | None = None) -> Any:
        """The rendered layout, else the exporter's JSON in compatible mode, else the Record."""
        de_dot = bool(config and config.de_dot)
        if config and config.has_layout(self.options.compatible):
            render = partial(self.render, de_dot=de_dot)
            return map_layout(config.layout, render, sort=self.options.compatible)
        if self.options.compatible:
            return de_dotted(self.event) if de_dot else self.event
        return _de_dotted(self.record) if de_dot else self.record

    def line(self, config: JsonConfig | None = None) -> str:
        """The payload as JSON on one line."""
        line = to_line(self.payload(config))
        return html_safe(line) if self.options.compatible else line


def _de_dotted(record: Record) -> Record:
    labels, annotations = de_dot_keys(record.labels), de_dot_keys(record.annotations)
    return msgspec.structs.replace(record, labels=labels, annotations=annotations)
