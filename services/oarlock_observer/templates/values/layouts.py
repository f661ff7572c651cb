"""Go's date layouts, which show how to write Mon Jan 2 15:04:05 MST 2006."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone

from oarlock_observer.templates.errors import TemplateError

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_MAX_LAYOUT = 256
_FRACTIONS = (".0", ".9", ",0", ",9")
_ELEMENT = re.compile(
    r"""( January | Jan(?![a-z]) | Monday | Mon(?![a-z]) | MST | PM | pm
        | 2006 | 002 | __2 | _2(?!006) | 0[1-6] | 15 | [1-5]
        | [-Z]07(?:0000|:00:00|00|:00)?
        | [.,](?:0+|9+)(?![0-9]) )""",
    re.VERBOSE,
)
_WORDS: dict[str, Callable[[datetime], str]] = {
    "January": lambda moment: MONTHS[moment.month - 1],
    "Jan": lambda moment: MONTHS[moment.month - 1][:3],
    "Monday": lambda moment: WEEKDAYS[moment.weekday()],
    "Mon": lambda moment: WEEKDAYS[moment.weekday()][:3],
    "PM": lambda moment: "PM" if moment.hour >= 12 else "AM",
    "pm": lambda moment: "pm" if moment.hour >= 12 else "am",
    "MST": lambda moment: moment.tzname() or _offset(moment, "-0700"),
}
# For each: the part of the time, its format, and the pattern that reads it.
_NUMBERS = {
    "2006": ("year", "04", r"\d{4}"),
    "06": ("short_year", "02", r"\d\d"),
    "01": ("month", "02", r"\d\d"),
    "1": ("month", "", r"\d\d?+"),
    "02": ("day", "02", r"\d\d"),
    "_2": ("day", "2", r" ?\d\d?+"),
    "2": ("day", "", r"\d\d?+"),
    "002": ("year_day", "03", r"\d{3}"),
    "__2": ("year_day", "3", r" {0,2}\d{1,3}+"),
    "15": ("hour", "02", r"\d\d?+"),
    "03": ("short_hour", "02", r"\d\d"),
    "3": ("short_hour", "", r"\d\d?+"),
    "04": ("minute", "02", r"\d\d"),
    "4": ("minute", "", r"\d\d?+"),
    "05": ("second", "02", r"\d\d"),
    "5": ("second", "", r"\d\d?+"),
}
_DERIVED: dict[str, Callable[[datetime], int]] = {
    "short_year": lambda moment: moment.year % 100,
    "short_hour": lambda moment: moment.hour % 12 or 12,
    "year_day": lambda moment: moment.timetuple().tm_yday,
}


def format_time(moment: datetime, nanos: int, layout: str) -> str:
    """`nanos` is the fraction of the second."""

    def write(found: re.Match[str]) -> str:
        element = found[0]
        if element in _NUMBERS:
            part, spec, _ = _NUMBERS[element]
            return format(
                _DERIVED[part](moment) if part in _DERIVED else getattr(moment, part), spec
            )
        if element in _WORDS:
            return _WORDS[element](moment)
        if element[0] in "-Z":
            return _offset(moment, element)
        fraction = f"{element[0]}{nanos:09}"[: len(element)]
        return fraction if element[1] == "0" else fraction.rstrip("0").rstrip(".,")

    return _ELEMENT.sub(write, _bounded(layout))


def _bounded(layout: str) -> str:
    if len(layout) > _MAX_LAYOUT:
        raise TemplateError(f"a date layout may have at most {_MAX_LAYOUT} characters")
    return layout


def _offset(moment: datetime, element: str) -> str:
    seconds = int((moment.utcoffset() or timedelta()).total_seconds())
    if seconds == 0 and element[0] == "Z":
        return "Z"
    parts = abs(seconds) // 3600, abs(seconds) // 60 % 60, abs(seconds) % 60
    shown = (f"{part:02}" for part in parts[: len(element.replace(":", "")) // 2])
    return ("-" if seconds < 0 else "+") + (":" if ":" in element else "").join(shown)


def parse_time(layout: str, text: str) -> tuple[datetime, int]:
    """The time and the nanoseconds of its second. Raises `ValueError` if the text does not fit."""
    pieces = _ELEMENT.split(_bounded(layout))
    found: dict[str, str] = {}
    position = 0
    for index, piece in enumerate(pieces):
        part, pattern = _reader(piece) if index % 2 else ("", _literal(piece))
        if part == "second" and not "".join(pieces[index + 1 : index + 3]).startswith(_FRACTIONS):
            pattern += r"(?:[.,]\d+)?"  # Go takes a fraction that the layout does not show.
        if not (match := re.compile(pattern, re.ASCII).match(text, position)):
            raise ValueError("the text does not fit the layout")
        found[part], position = match[0], match.end()
    if position < len(text):
        raise ValueError("the text is longer than the layout")
    return _assemble(found)


def _literal(piece: str) -> str:
    return "(?: +|$)".join(map(re.escape, re.split(" +", piece)))


def _reader(element: str) -> tuple[str, str]:
    """The part of the time that an element gives, and its pattern."""
    if element in _NUMBERS:
        return _NUMBERS[element][0], _NUMBERS[element][2]
    if element.startswith(("Jan", "Mon")):
        part, names = ("month_name", MONTHS) if element[0] == "J" else ("", WEEKDAYS)
        return part, "(?i)" + "|".join(name[:3] if len(element) == 3 else name for name in names)
    if element in ("PM", "pm"):
        return "half", "AM|PM" if element == "PM" else "am|pm"
    if element == "MST":
        return "zone", r"[A-Z]{3,4}T|[A-Z]{3}|[-+]\d+"
    if element[0] in "-Z":
        return "offset", "Z|" * (element[0] == "Z") + "[-+]" + re.sub(r"\d", r"\\d", element[1:])
    return "fraction", rf"[.,]\d{{{len(element) - 1}}}" if element[1] == "0" else r"(?:[.,]\d+)?"


def _assemble(found: dict[str, str]) -> tuple[datetime, int]:
    year, month = int(found.get("year", 1)), int(found.get("month", 1))
    if short_year := found.get("short_year"):
        year = int(short_year) + (1900 if int(short_year) >= 69 else 2000)
    if name := found.get("month_name"):
        month = [each[:3] for each in MONTHS].index(name[:3].title()) + 1
    hour = int(found.get("hour") or found.get("short_hour", "0"))
    if half := found.get("half"):
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    second, _, fraction = found.get("second", "0").replace(",", ".").partition(".")
    fraction = fraction or found.get("fraction", "")[1:]
    day, minute = int(found.get("day", 1)), int(found.get("minute", 0))
    moment = datetime(year, month, day, hour, minute, int(second), tzinfo=_zone(found))
    if year_day := found.get("year_day"):
        moment = moment.replace(month=1, day=1) + timedelta(days=int(year_day) - 1)
    return moment, int(fraction[:9].ljust(9, "0"))


def _zone(found: dict[str, str]) -> timezone:
    offset = found.get("offset", "Z").replace(":", "")
    digits = offset[1:].ljust(6, "0")
    size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:4]), seconds=int(digits[4:]))
    if not size and "zone" not in found:
        return UTC
    return timezone(-size if offset[0] == "-" else size, found.get("zone", ""))
