"""The templates, and the functions and filters that all of them have."""

from datetime import timedelta
from pathlib import Path

import jinja2
from google.protobuf.duration_pb2 import Duration

from oarlock import times
from oarlock_cli.console import addresses, wording
from oarlock_cli.console.problems import Problem
from oarlock_cli.output.local_time import LocalTime
from oarlock_cli.output.wording import ago, as_datetime, count, plural, short_duration


def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        url=addresses.url, object_url=addresses.object_url, key_url=addresses.key_url
    )
    templates.filters.update(
        ago=ago,
        moment=lambda moment: LocalTime.current().full(as_datetime(moment)),
        clock=lambda moment: LocalTime.current().clock(as_datetime(moment)),
        short_time=lambda moment: LocalTime.current().short(as_datetime(moment)),
        iso=lambda moment: times.format_time(as_datetime(moment)),
        duration=_duration,
        number="{:,}".format,
        counted=_counted,
        plural=plural,
        kind_name=wording.kind_name,
        object_title=wording.object_title,
        short_key=wording.short_key,
        plain_kinds=wording.plain_kinds,
        sentence=wording.sentence,
    )
    templates.tests.update(problem=lambda value: isinstance(value, Problem))
    return templates


def _duration(length: timedelta | Duration | float) -> str:
    """A number is in seconds."""
    if isinstance(length, Duration):
        length = length.ToTimedelta()
    elif not isinstance(length, timedelta):
        length = timedelta(seconds=length)
    return short_duration(length)


def _counted(number: int, noun: str) -> str:
    """Such as `1 pod` or `10,000 pods`."""
    return count(number, noun).replace(str(number), f"{number:,}", 1)
