"""Whose story is asked for, and the commands that ask for other parts of it."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from oarlock.keys import Key
from oarlock.times import format_time
from oarlock_cli.client import hints
from oarlock_cli.facts.story.entries import Name
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime, Period
from oarlock_cli.output.wording import kind_name

_SECOND = timedelta(seconds=1)


class Question(NamedTuple):
    key: Key
    period: Period
    times: LocalTime
    options: ClientOptions

    @property
    def root(self) -> Name:
        return Name(kind_name(self.key.kind), self.key.name)

    def command(self, *flags: str) -> str:
        """This command, with other flags for the period."""
        utc = ["--utc"] if self.times.zone is UTC else []
        return hints.timeline(self.options, self.key, *flags, *utc)

    def up_to(self, moment: datetime) -> str:
        """The command for the part of the period that ends with this second."""
        since = ["--since", format_time(self.period.since)] if self.period.since else []
        return self.command(*since, "--until", format_time(moment + _SECOND))
