"""Calling a function: the number of its arguments, their types, and the cost."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from oarlock_observer.templates.errors import TemplateError
from oarlock_observer.templates.limits import Run, check_length
from oarlock_observer.templates.values.kinds import NIL_MAP, is_int
from oarlock_observer.templates.values.printing import type_name
from oarlock_observer.templates.values.times import Time

_WANTED = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a map",
    Time: "a time",
}


class Function:
    """`parameters` are the types of its arguments, and `rest` that of any further ones.

    With `needs_run`, the body gets the `Run` first. A call pays for the size of its arguments,
    but for no list or map if the function is `shallow`: one that does not go through their items.
    `check_first` raises `TemplateError` for a first argument that can never work.
    """

    def __init__(
        self,
        body: Callable[..., Any],
        *parameters: type,
        rest: type | None = None,
        needs_run: bool = False,
        shallow: bool = False,
        check_first: Callable[[str], object] | None = None,
    ) -> None:
        self.check_first = check_first
        self._body = body
        self._parameters = parameters
        self._rest = rest
        self._needs_run = needs_run
        self._shallow = shallow

    def bound_to(self, receiver: object) -> "Function":
        """As a method, whose body takes its receiver first."""
        return Function(partial(self._body, receiver), *self._parameters)

    def count_fault(self, name: str, count: int) -> str | None:
        """What is wrong with giving it so many arguments."""
        wanted = len(self._parameters)
        if count == wanted or (count > wanted and self._rest):
            return None
        least = "at least " if self._rest else ""
        return f"{name} takes {least}{wanted} argument{'s' * (wanted != 1)}, not {count}"

    def call(self, name: str, run: Run, arguments: Sequence[Any]) -> Any:
        try:
            checked = [self._checked(index, value) for index, value in enumerate(arguments)]
            for value in checked:
                if not self._shallow or isinstance(value, str):
                    run.spend_on(value)
            result = self._body(run, *checked) if self._needs_run else self._body(*checked)
            if isinstance(result, str):
                check_length(len(result))
        except TemplateError as error:
            raise TemplateError(f"{name}: {error.reason}") from None
        return result

    def _checked(self, index: int, value: Any) -> Any:
        wanted = self._parameters[index] if index < len(self._parameters) else self._rest
        assert wanted is not None
        if is_int(value) if wanted is int else isinstance(value, wanted):
            return value
        if wanted is int and isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
            return int(value)
        if wanted is float and is_int(value):
            return float(value)
        if wanted is dict and value is None:
            return NIL_MAP
        fault = f"argument {index + 1} must be {_WANTED[wanted]}"
        if value is None:
            raise TemplateError(f"{fault}, but has no value; pass it through `default` first")
        raise TemplateError(f"{fault}, not {type_name(value)}")
