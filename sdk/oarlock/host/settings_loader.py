"""Reading settings from flags, the environment and a YAML file."""

import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import ValidationError

from oarlock.errors import InvalidInput, suggestion
from oarlock.settings import EnvAlias, Settings, flag_name, show

S = TypeVar("S", bound=Settings)

_DEEPEST = 8

_Given = dict[str, tuple[Any, str]]
"""By field name: a value, and where it came from."""


def load_settings(cls: type[S], arguments: Sequence[str], environ: Mapping[str, str]) -> S:
    """Raises InvalidInput that names the first bad setting and where it was given."""
    flags = _from_flags(cls, arguments)
    file, _ = flags.pop("config", (environ.get("OARLOCK_CONFIG"), ""))
    given = (_from_file(cls, Path(file)) if file else {}) | _from_environment(cls, environ) | flags
    try:
        return cls(**{name: _tidy(cls, name, value) for name, (value, _) in given.items()})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise InvalidInput(f"bad settings: {message}") from None
        name = str(error["loc"][0])
        if name not in given:
            raise InvalidInput(f"the setting {flag_name(name)} is required") from None
        if error["type"] != "value_error":
            message = f"{message[0].lower()}{message[1:]}, not {_quoted(error['input'])}"
        raise InvalidInput(
            f"bad setting {flag_name(name)} (from {given[name][1]}): {message}"
        ) from None


def _quoted(value: object) -> str:
    return {list: "a list", dict: "a map", type(None): "nothing"}.get(type(value)) or repr(value)


def env_names(cls: type[Settings], field: str) -> list[str]:
    aliases = [m.name for m in cls.model_fields[field].metadata if isinstance(m, EnvAlias)]
    return [f"OARLOCK_{field.upper()}", *aliases]


def usage(cls: type[Settings], command: str) -> str:
    lines = [
        f"usage: {command} [--config FILE] [--SETTING VALUE ...]",
        "",
        "Each setting is also a variable, OARLOCK_LOG_LEVEL for --log-level, and a key",
        "in the YAML file. Flags override variables, which override the file.",
        "",
    ]
    for name, field in cls.model_fields.items():
        default = "" if field.is_required() else show(field.get_default(call_default_factory=True))
        head = f"  --{flag_name(name)}" + (f"  (default {default})" if default else "")
        lines += textwrap.wrap(head, 80, subsequent_indent=" " * 6, break_on_hyphens=False)
        lines += [f"      {line}" for line in textwrap.wrap(field.description or "", 74)]
    return "\n".join(lines)


def _field(cls: type[Settings], name: str, source: str) -> str:
    field = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    if field not in cls.model_fields:
        hint = suggestion(name, map(flag_name, cls.model_fields))
        raise InvalidInput(f"unknown setting {name!r} (from {source}){hint}")
    return field


def _is_list(cls: type[Settings], name: str) -> bool:
    return get_origin(cls.model_fields[name].annotation) is tuple


def _tidy(cls: type[Settings], name: str, value: Any) -> Any:
    """The same from every source: no stray space or CR, and empty means unset."""
    if not isinstance(value, str):
        return value
    field, text = cls.model_fields[name], value.strip()
    if not text and field.default is None:
        return None
    if Path in (field.annotation, *get_args(field.annotation)):
        # No shell expands `~` in a file or after `=`. And Path would take "" for ".".
        return os.path.expanduser(text) or None  # noqa: PTH111  (Path raises for an unknown user)
    return text


def _from_flags(cls: type[Settings], arguments: Sequence[str]) -> _Given:
    given: _Given = {}
    rest = list(arguments)
    while rest:
        flag, equals, value = rest.pop(0).partition("=")
        if not flag.startswith("--"):
            raise InvalidInput(f"unexpected argument {flag!r}: write settings as --name=value")
        name = "config" if flag == "--config" else _field(cls, flag[2:], "a flag")
        if not equals:
            if rest and not rest[0].startswith("--"):
                value = rest.pop(0)
            elif name != "config" and cls.model_fields[name].annotation is bool:
                value = "true"
            else:
                raise InvalidInput(f"the flag {flag} needs a value")
        if name in given.keys() & cls.model_fields and _is_list(cls, name):
            value = f"{given[name][0]},{value}"
        given[name] = (value, "a flag")
    return given


def _from_environment(cls: type[Settings], environ: Mapping[str, str]) -> _Given:
    return {
        field: (environ[name], f"${name}")
        for field in cls.model_fields
        for name in reversed(env_names(cls, field))
        if environ.get(name)
    }


def _from_file(cls: type[Settings], path: Path) -> _Given:
    """Scalars stay text until a setting's type reads them, so `no` can be a namespace."""
    try:
        documents = list(yaml.compose_all(path.read_bytes(), Loader=yaml.SafeLoader))
    except OSError as error:
        raise InvalidInput(f"cannot read the settings file {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InvalidInput(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    documents = [document for document in documents if not _is_null(document)]
    if not documents:
        return {}
    if len(documents) > 1 or not isinstance(documents[0], yaml.MappingNode):
        raise InvalidInput(f"{path} must hold one map of lines such as `log-level: debug`")
    given: _Given = {}
    for key, value in documents[0].value:
        source = f"{path}:{key.start_mark.line + 1}"
        field = _field(cls, _name(key, path), source)
        if field in given:
            raise InvalidInput(f"{key.value} is set twice, at {given[field][1]} and {source}")
        if not _is_null(value):
            given[field] = (_plain(value, path), source)
    return given


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


def _name(key: yaml.Node, path: Path) -> str:
    if not isinstance(key, yaml.ScalarNode):
        raise InvalidInput(f"{path}:{key.start_mark.line + 1} has a list or a map for a key")
    return str(key.value).strip()


def _plain(node: yaml.Node, path: Path, depth: int = 0) -> Any:
    line = node.start_mark.line + 1
    if depth > _DEEPEST:  # as with an anchor that holds itself
        raise InvalidInput(f"{path}:{line} is nested too deeply to be a setting")
    if isinstance(node, yaml.MappingNode):
        entries = {_name(key, path): _plain(value, path, depth + 1) for key, value in node.value}
        if len(entries) < len(node.value):
            raise InvalidInput(f"the map at {path}:{line} has the same key twice")
        return entries
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path, depth + 1) for item in node.value]
    return node.value
