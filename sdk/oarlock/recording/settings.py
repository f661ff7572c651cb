"""The settings that decide a run, without credentials or the paths of the service's machine."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePath
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, ValidationError
from pydantic_core import to_jsonable_python

from oarlock.errors import InvalidInput
from oarlock.settings import ServiceSettings, flag_name
from oarlock.times import format_duration, parse_duration

S = TypeVar("S", bound=ServiceSettings)

STAND_IN = "left-out-setting"

_SHARED = ("namespaces", "system_namespace", "reconcile_timeout")
"""The other settings that every service has say how it connects and serves."""
_CREDENTIAL_NAME = re.compile(
    r"(password|passwd|passphrase|secret|token|credential|authorization|dsn"
    r"|(api|access|private|secret|signing).?key)s?$",
    re.IGNORECASE,
)
_LOGIN_IN_URL = re.compile(r"://[^/\s]*@|[?&][\w-]*(token|key|secret|password|sig\w*)=")


@dataclass
class SavedSettings:
    values: dict[str, Any] = field(default_factory=dict)
    """By flag name."""
    left_out: list[str] = field(default_factory=list)
    credentials: list[bytes] = field(default_factory=list)
    """To be hidden wherever else they occur."""


def saved(settings: ServiceSettings) -> SavedSettings:
    result = SavedSettings()
    for name, value in settings:
        if name in ServiceSettings.model_fields and name not in _SHARED:
            continue
        flag = flag_name(name)
        if isinstance(value, PurePath):
            result.left_out.append(f"the setting {flag}: it is a path on the service's machine")
        elif credentials := list(_credentials(name, value)):
            result.values[flag] = STAND_IN
            result.credentials += credentials
            result.left_out.append(f"the setting {flag}: it may hold a credential")
        else:
            result.values[flag] = _plain(value)
    return result


def restored(cls: type[S], values: Mapping[str, Any]) -> S:
    """A setting that is not given has its default, and one that the class lacks is ignored."""
    given = {
        name: _typed(info.annotation, values[flag_name(name)])
        for name, info in cls.model_fields.items()
        if flag_name(name) in values
    }
    while True:
        try:
            return cls(**given)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        name = str(error["loc"][0]) if error["loc"] else ""
        if given.get(name) != STAND_IN:
            which = f"the setting {flag_name(name)}" if name else "the settings"
            message = error["msg"].removeprefix("Value error, ")
            raise InvalidInput(f"cannot restore {which} ({message}): use --set NAME=VALUE")
        del given[name]  # its type takes no stand-in, so try its default


def _credentials(name: str, value: Any) -> Iterator[bytes]:
    match value:
        case SecretStr() | SecretBytes() | Secret():
            yield from _credentials("secret", value.get_secret_value())
        case BaseModel() | dict():
            for inner, item in dict(value).items():
                yield from _credentials(name if _CREDENTIAL_NAME.search(name) else str(inner), item)
        case tuple() | list() | set() | frozenset():
            for item in value:
                yield from _credentials(name, item)
        case None | bool() | timedelta() | "" | b"":
            pass
        case _ if _CREDENTIAL_NAME.search(name) or _LOGIN_IN_URL.search(str(value)):
            yield value if isinstance(value, bytes) else str(value).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta):
        return format_duration(value)
    return to_jsonable_python(value, fallback=str)


def _typed(annotation: Any, value: Any) -> Any:
    is_duration = timedelta in (annotation, *get_args(annotation))
    if is_duration and isinstance(value, str):
        with contextlib.suppress(InvalidInput):  # validation then names the setting
            return parse_duration(value)
    return value
