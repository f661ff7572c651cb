"""Sprig's arithmetic. It converts whatever it is given, and its integers have 64 bits."""

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from oarlock_observer.templates.calls import Function
from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.values.kinds import int64
from oarlock_observer.templates.values.numbers import to_float, to_int

_DECIMALS = 10**16
"""Sprig rounds a quotient to 16 places."""


def _divide(left: int, right: int) -> int:
    """Towards zero."""
    if right == 0:
        raise TemplateError("division by zero")
    return int(Fraction(left, right))


def _divide_decimals(left: Fraction, right: Fraction) -> Fraction:
    if right == 0:
        raise TemplateError("division by zero")
    scaled = left / right * _DECIMALS
    return Fraction(int(scaled + Fraction(1 if scaled > 0 else -1, 2)), _DECIMALS)


def _integers(combine: Callable[[int, int], int]) -> Callable[..., int]:
    def body(*values: object) -> int:
        return reduce(lambda left, right: int64(combine(left, right)), map(to_int, values))

    return body


def _decimals(combine: Callable[[Fraction, Fraction], Fraction]) -> Function:
    """Sprig takes floats as the decimals that they print as, so 0.1 and 0.2 make 0.3."""

    def body(run: Run, *values: object) -> float:
        run.spend(len(values) ** 2)  # An exact product grows with each factor.
        try:
            return float(reduce(combine, (Fraction(repr(to_float(value))) for value in values)))
        except TemplateError:
            raise
        except (OverflowError, ValueError):
            raise TemplateError("a number is not finite") from None

    return Function(body, object, rest=object, needs_run=True)


def _whole(direction: Callable[[float], int], value: object) -> float:
    number = to_float(value)
    return math.copysign(direction(number), number) if math.isfinite(number) else number


def _round(value: object, places: int, half: float = 0.5, *_: float) -> float:
    if abs(places) > 300:
        raise TemplateError("it rounds to at most 300 places")
    scale = 10.0**places
    scaled = to_float(value) * scale
    return _whole(math.ceil if math.modf(scaled)[0] >= half else math.floor, scaled) / scale


def _atoi(text: str) -> int:
    """A number that is too large gives the nearest one that fits."""
    digits = re.fullmatch(r"([-+]?)0*+([0-9]{1,20}+)[0-9]*+", text)
    return max(-(2**63), min(int(digits[1] + digits[2]), 2**63 - 1)) if digits else 0


def _until_step(run: Run, start: int, stop: int, step: int) -> list[int]:
    if step == 0:
        return []
    run.spend(max((stop - start) // step, 0))
    return list(range(start, stop, step))


def _seq(run: Run, *numbers: int) -> str:
    """Its arguments are END, START END, or START STEP END."""
    if not 1 <= len(numbers) <= 3:
        return ""
    start, end = numbers[0] if len(numbers) > 1 else 1, numbers[-1]
    direction = -1 if end < start else 1
    step = numbers[1] if len(numbers) == 3 else direction
    return " ".join(map(str, _until_step(run, start, end + direction, step)))


_add = _integers(operator.add)

FUNCTIONS = {
    "add": Function(lambda *values: _add(0, *values), rest=object),
    "add1": Function(lambda value: _add(value, 1), object),
    "sub": Function(_integers(operator.sub), object, object),
    "mul": Function(_integers(operator.mul), object, rest=object),
    "div": Function(_integers(_divide), object, object),
    "mod": Function(_integers(lambda a, b: a - b * _divide(a, b)), object, object),
    "max": Function(_integers(max), object, rest=object),
    "min": Function(_integers(min), object, rest=object),
    "addf": _decimals(operator.add),
    "subf": _decimals(operator.sub),
    "mulf": _decimals(operator.mul),
    "divf": _decimals(_divide_decimals),
    "maxf": Function(lambda *values: max(map(to_float, values)), object, rest=object),
    "minf": Function(lambda *values: min(map(to_float, values)), object, rest=object),
    "floor": Function(lambda value: _whole(math.floor, value), object),
    "ceil": Function(lambda value: _whole(math.ceil, value), object),
    "round": Function(_round, object, int, rest=float),
    "int": Function(to_int, object),
    "int64": Function(to_int, object),
    "float64": Function(to_float, object),
    "atoi": Function(_atoi, str),
    "until": Function(
        lambda run, stop: _until_step(run, 0, stop, -1 if stop < 0 else 1), int, needs_run=True
    ),
    "untilStep": Function(_until_step, int, int, int, needs_run=True),
    "seq": Function(_seq, rest=int, needs_run=True),
}
