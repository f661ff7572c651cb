"""What `.Name` gives. A name is only ever a key in a table, and never a Python attribute."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.functions.time_methods import methods_of
from oarlock_observer.templates.limits import Run
from oarlock_observer.templates.values.kinds import NilPointer
from oarlock_observer.templates.values.printing import type_name
from oarlock_observer.templates.values.structs import Struct


def member(run: Run, value: Any, name: str, arguments: Sequence[Any] = ()) -> Any:
    if isinstance(value, Struct | dict):
        try:
            found = value.get(name) if isinstance(value, dict) else value[name]
        except KeyError:
            raise TemplateError(no_such_member(value, name)) from None
        if arguments:
            raise TemplateError(f".{name} takes no arguments")
        return found
    if value is None:
        return None
    if isinstance(value, NilPointer):
        raise TemplateError(f"cannot read .{name} of a value that is not set; test it with `with`")
    if not (method := methods_of(value).get(name)):
        raise TemplateError(no_such_member(value, name))
    if fault := method.count_fault(f".{name}", len(arguments)):
        raise TemplateError(fault)
    return method.bound_to(value).call(f".{name}", run, arguments)


def no_such_member(value: object, name: str) -> str:
    known = value.names() if isinstance(value, Struct) else methods_of(value)
    by_lower_case = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    hint = f"; did you mean .{by_lower_case[nearest[0]]}?" if nearest else ""
    return f"{type_name(value)} has no field .{name}{hint}"
