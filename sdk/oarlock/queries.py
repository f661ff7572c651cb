"""A question about cached objects, and its form on the wire."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from oarlock import limits
from oarlock.errors import InvalidInput
from oarlock.fields import Path, dig
from oarlock.keys import Kind, Object
from oarlock.objects import labels
from oarlock.selectors import EVERYTHING, Selector
from oarlock.v1 import controller_pb2, gateway_pb2


class Query(NamedTuple):
    """An object must meet every condition that is set."""

    kind: Kind
    namespace: str = ""
    name: str = ""
    selector: Selector = EVERYTHING
    where: tuple[Path, str] | None = None
    fields: tuple[Path, ...] = ()

    def matches(self, obj: Object) -> bool:
        metadata = obj["metadata"]
        return (
            self.namespace in ("", metadata.get("namespace"))
            and self.name in ("", metadata["name"])
            and self.selector.matches(labels(obj))
            and (not self.where or dig(obj, *self.where[0]) == self.where[1])
        )

    def to_proto(self, run_id: str = "") -> gateway_pb2.Query:
        message = gateway_pb2.Query(
            kind=str(self.kind),
            namespace=self.namespace,
            name=self.name,
            label_selector=str(self.selector),
            fields=_field_messages(self.fields),
            run_id=run_id,
        )
        if self.where:
            message.field_value.path.segments.extend(self.where[0])
            message.field_value.value = self.where[1]
        return message

    @classmethod
    def from_proto(cls, message: gateway_pb2.Query) -> "Query":
        if (size := message.ByteSize()) > limits.QUERY_BYTES:
            raise InvalidInput(f"a query of {size} bytes is over the limit of {limits.QUERY_BYTES}")
        if (count := len(message.fields)) > limits.FIELDS_PER_QUERY:
            raise InvalidInput(
                f"{count} fields are over the limit of {limits.FIELDS_PER_QUERY} in one query"
            )
        where = None
        if message.HasField("field_value"):
            where = (path_from_proto(message.field_value.path), message.field_value.value)
        return cls(
            Kind.parse(message.kind),
            message.namespace,
            message.name,
            Selector.parse(message.label_selector),
            where,
            tuple(map(path_from_proto, message.fields)),
        )


def paths_to_proto(paths: Iterable[Path]) -> list[controller_pb2.FieldPath]:
    return [controller_pb2.FieldPath(segments=path) for path in paths]


_field_messages = lru_cache(maxsize=256)(paths_to_proto)
"""A controller names the same few sets of fields again and again. A message copies these."""


def path_from_proto(message: controller_pb2.FieldPath) -> Path:
    if not message.segments:
        raise InvalidInput("a field path needs at least one segment")
    return tuple(message.segments)
