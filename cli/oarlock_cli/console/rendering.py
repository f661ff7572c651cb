"""The templates, and the functions and filters that all of them have."""

from datetime import timedelta
from pathlib import Path

import jinja2
from google.protobuf.duration_pb2 import Duration

from oarlock import times
from oarlock_cli.console import addresses
from oarlock_cli.console.problems import Problem
from oarlock_cli.output import wording
from oarlock_cli.output.local_time import LocalTime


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
        ago=wording.ago,
        moment=lambda moment: LocalTime.current().full(wording.as_datetime(moment)),
        clock=lambda moment: LocalTime.current().clock(wording.as_datetime(moment)),
        short_time=lambda moment: LocalTime.current().short(wording.as_datetime(moment)),
        iso=lambda moment: times.format_time(wording.as_datetime(moment)),
        duration=_duration,
        number="{:,}".format,
        counted=_counted,
        plural=wording.plural,
        kind_name=wording.kind_name,
        object_title=wording.object_title,
        short_key=wording.short_key,
    )
    templates.tests.update(problem=lambda value: isinstance(value, Problem))
    return templates


def _duration(length: timedelta | Duration | float) -> str:
    """A number is in seconds."""
    if isinstance(length, Duration):
        length = length.ToTimedelta()
    elif not isinstance(length, timedelta):
        length = timedelta(seconds=length)
    return wording.short_duration(length)


def _counted(number: int, noun: str) -> str:
    """Such as `1 pod` or `10,000 pods`."""
    return wording.count(number, noun).replace(str(number), f"{number:,}", 1)
