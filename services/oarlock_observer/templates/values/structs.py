"""Go's structs: fields under their Go names and their JSON names, embedding, and methods."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from oarlock_observer.templates.values.kinds import NilPointer

Method = Callable[["Struct"], Any]


@dataclass(frozen=True)
class Field:
    name: str
    json: str = ""
    """Its key in JSON. With none, the keys of an embedded struct stand among its parent's."""
    zero: Any = ""
    """Its value when it is given none, or `None`. Here `None` means a nil pointer."""
    omit_empty: bool = False
    """Whether JSON leaves out its zero. As in Go, that never leaves out a struct or a time."""
    embedded: bool = False
    """Whether its own fields and methods can be named as if they were its parent's."""


class StructType:
    """Call it with the values of its fields, by their Go names, to make a `Struct`.

    Set `kubernetes` for a type of the Kubernetes API, which prints as `&Name{Field:value,}`.
    """

    def __init__(
        self,
        name: str,
        *fields: Field,
        methods: Mapping[str, Method] | None = None,
        kubernetes: bool = False,
    ) -> None:
        self.name = name
        self.fields = fields
        self.methods = methods or {}
        self.kubernetes = kubernetes
        self.embedded = [field.name for field in fields if field.embedded]
        self.nil = NilPointer("nil") if kubernetes else NilPointer()
        """The zero of a field that points to this type."""
        self._zeros = {
            field.name: NilPointer() if field.zero is None else field.zero for field in fields
        }

    def __call__(self, **values: Any) -> "Struct":
        if unknown := values.keys() - self._zeros.keys():
            raise TypeError(f"{self.name} has no field {min(unknown)}")
        given = {name: value for name, value in values.items() if value is not None}
        return Struct(self, self._zeros | given)


@dataclass(frozen=True, slots=True)
class Struct:
    type: StructType
    values: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        """A field, or what a method returns. The struct's own hide those that it embeds."""
        if name in self.values:
            return self.values[name]
        if name in self.type.methods:
            return self.type.methods[name](self)
        for embedded in self.type.embedded:
            try:
                return self.values[embedded][name]
            except KeyError:
                continue
        raise KeyError(name)

    def names(self) -> set[str]:
        """Of all its fields and methods."""
        promoted = (self.values[embedded].names() for embedded in self.type.embedded)
        return {*self.values, *self.type.methods}.union(*promoted)
