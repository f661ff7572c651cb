"""What to write for a typed resource, so that the fields which its model lacks survive."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from pydantic import BaseModel

from oarlock.errors import Terminal, suggestion
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import condition, merge_patch
from oarlock.resources.model import Resource, stored_form, to_json
from oarlock.resources.status import Condition, Status, with_conditions


def changes_to(resource: Resource) -> Object:
    """The merge patch for what was changed in a resource since it was read, outside its status."""
    stored, known = resource.as_stored(), _known_part(resource)
    before = _with_unknown(stored, known, known)
    patch = merge_patch(before, _with_unknown(stored, known, resource.to_object()))
    return {name: value for name, value in patch.items() if name != "status"}


def whole_status(
    obj: Object | Resource,
    status: Object | BaseModel,
    conditions: Sequence[Condition | Object],
    now: datetime,
) -> Object:
    """The status to store, as `Context.set_status` describes it."""
    if isinstance(status, dict) and not conditions:
        return status
    stored = stored_form(obj)
    if not isinstance(status, dict):
        _require_declared(status, stored, ["conditions"] if conditions else [])
    result = dict(status) if isinstance(status, dict) else _typed_status(obj, stored, status)
    entries = result.get("conditions", dig(stored, "status", "conditions", default=[]))
    judged = [entry if isinstance(entry, dict) else to_json(entry) for entry in conditions]
    if not isinstance(status, dict) and getattr(status, "conditions", None):
        judged = [*(entry for entry in entries if _is_new(entry, stored)), *judged]
    if entries or judged:
        result["conditions"] = with_conditions(stored, entries, judged, now)
    return result


def _typed_status(obj: Object | Resource, stored: Object, status: BaseModel) -> Object:
    new, old = to_json(status), stored.get("status") or {}
    if isinstance(obj, Resource):
        known = _known_part(obj).get("status", {})
    else:
        declared = {field.alias or name for name, field in type(status).model_fields.items()}
        known = {name: value for name, value in old.items() if name in declared}
    result: Object = _with_unknown(old, known, new)
    if isinstance(status, Status) and (generation := stored["metadata"].get("generation")):
        result["observedGeneration"] = generation
    if not new.get("conditions") and "conditions" not in status.model_fields_set:
        result.pop("conditions", None)  # so the stored ones stay
    return result


def _require_declared(status: BaseModel, stored: Object, further: list[str]) -> None:
    """The server would drop such a field in silence, and every run would write it again."""
    declared = type(status).model_fields
    for name in (*(status.model_extra or ()), *further):
        if name not in declared and name not in (stored.get("status") or ()):
            hint = suggestion(name, declared)
            raise Terminal(f"{type(status).__name__} has no field {name}{hint}")


def _is_new(entry: Object, stored: Object) -> bool:
    old_status = dig(condition(stored, entry["type"]), "status")
    return "lastTransitionTime" not in entry or entry["status"] != old_status


def _known_part(resource: Resource) -> Object:
    """What was read, without the fields that the model does not declare."""
    text = msgspec.json.encode(resource.as_stored())
    return resource.model_validate_json(text, by_name=False, extra="ignore").to_object()


def _with_unknown(stored: Any, known: Any, new: Any) -> Any:
    """`new`, with what `stored` has beyond `known`."""
    if all(isinstance(value, dict) for value in (stored, known, new)):
        unknown = {name: value for name, value in stored.items() if name not in known}
        return unknown | {
            name: _with_unknown(stored.get(name), known.get(name), value)
            for name, value in new.items()
        }
    if all(isinstance(value, list) for value in (stored, known, new)):
        # An entry that differs may be another one altogether, so it inherits nothing.
        originals = {_text(part): (whole, part) for whole, part in zip(stored, known, strict=False)}
        return [_with_unknown(*originals.get(_text(entry), (None, None)), entry) for entry in new]
    return new


def _text(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")
