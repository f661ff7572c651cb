"""The types of a config's templates: one text, and a layout."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, PlainValidator, TypeAdapter

from oarlock_observer.payload.context import sample_context
from oarlock_observer.routing.base import NestedError
from oarlock_observer.templates import Template, TemplateError


class TemplateFault(NestedError):
    """A template that can never be rendered. `line` counts from 1 in its own text."""

    def __init__(self, error: TemplateError) -> None:
        super().__init__(error.reason)
        self.line = error.line


def parse_template(text: object) -> Template:
    if not isinstance(text, str | None):
        raise ValueError("expected text; quote it if it begins with [ or {")
    try:
        template = Template(text or "")
    except TemplateError as error:
        raise TemplateFault(error) from None
    if not template.is_plain and (faults := template.unknown_fields(sample_context())):
        raise TemplateFault(faults[0])
    return template


def _parse_layout(value: Any) -> Any:
    """Each text becomes a Template. Through pydantic, so that each fault has its own location."""
    if isinstance(value, dict | list):
        return _container(type(value)).validate_python(value)
    return parse_template(value) if isinstance(value, str) else value


Templated = Annotated[Template, PlainValidator(parse_template)]
_LayoutValue = Annotated[Any, AfterValidator(_parse_layout)]
Layout = dict[str, _LayoutValue]


@cache
def _container(type_: type) -> TypeAdapter[Any]:
    return TypeAdapter(Layout if type_ is dict else list[_LayoutValue])


def map_layout(value: object, render: Callable[[Template], str], *, sort: bool) -> object:
    """The layout with text for each template. With `sort`, keys are in order, as Go has them."""
    if isinstance(value, list):
        return [map_layout(item, render, sort=sort) for item in value]
    if isinstance(value, dict):
        keys = sorted(value) if sort else value
        return {key: map_layout(value[key], render, sort=sort) for key in keys}
    return render(value) if isinstance(value, Template) else value


def templates_in(value: object) -> Iterator[Template]:
    """Those that have an action, at any depth of a config."""
    if isinstance(value, Template) and not value.is_plain:
        yield value
    elif isinstance(value, BaseModel):
        yield from templates_in([getattr(value, field) for field in type(value).model_fields])
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from templates_in(item)
