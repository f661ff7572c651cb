"""A random policy, as plain terms for its judge and as rules for the service."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.support.transition_rule.zoning import zone_budget

START = datetime(2027, 1, 11, 20, 5, tzinfo=UTC)
_TIME_ZONE = ZoneInfo("Asia/Kathmandu")
"""Its hours begin at a quarter past those of UTC."""


@dataclass(frozen=True)
class Terms:
    """A policy's rules. None, or False, leaves one out."""

    open_minutes: range | None
    """Of each hour, in UTC."""
    freeze: tuple[datetime, datetime] | None
    valid_for: timedelta | None
    zone_limit: int | None
    cool_down: timedelta
    surge: bool


def draw_terms(rng):
    def maybe(value, chance=0.5):
        return value if rng.random() < chance else None

    frozen_from = START + timedelta(minutes=rng.randrange(2, 20))
    return Terms(
        open_minutes=maybe(range(rng.randrange(10), rng.randrange(15, 60))),
        freeze=maybe((frozen_from, frozen_from + timedelta(minutes=4))),
        valid_for=maybe(timedelta(minutes=3), 0.4),
        zone_limit=maybe(rng.choice((1, 2, 3, 100, 100)), 0.85),
        cool_down=timedelta(seconds=rng.choice((0, 90, 90))),
        surge=bool(maybe(True)),
    )


def rules_of(terms):
    def schedule(type_, period):
        return {"name": type_, type_: {"timeZone": _TIME_ZONE.key, "periods": [period]}}

    if minutes := terms.open_minutes:
        cron = f"{(minutes.start - 15) % 60} * * * *"
        yield schedule("window", {"cron": cron, "duration": f"{len(minutes)}m"})
    if terms.freeze:
        times = (f"{time.astimezone(_TIME_ZONE):%Y-%m-%dT%H:%M}" for time in terms.freeze)
        yield schedule("freeze", dict(zip(("from", "until"), times, strict=True)))
    if terms.valid_for:
        yield {"name": "approval", "approval": {"validFor": f"{terms.valid_for.seconds}s"}}
    if terms.zone_limit:
        yield zone_budget(terms.zone_limit, f"{terms.cool_down.seconds}s")
    if terms.surge:
        deployments = {"labelSelector": {"matchLabels": {"surges": "yes"}}}
        yield {"name": "surge", "surge": {}, "filter": deployments}
