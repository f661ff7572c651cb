"""Generate the references for the RPCs, settings and SDK, and the chart's schemas and dashboard.

With --check, fail if the committed ones differ.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib import resources
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from chart_schema import chart_files
from dashboard import dashboard_file
from dashboard_panels import ROWS
from google.protobuf import descriptor_pb2 as pb
from grpc_tools import protoc
from pydantic.fields import FieldInfo
from sdk_reference import sdk_page
from template_schema import template_crds

from oarlock.host.settings_loader import env_names
from oarlock.settings import ServiceSettings, Settings, flag_name, show
from oarlock_gateway.settings import GatewaySettings
from oarlock_issuer.settings import IssuerSettings

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "proto"
PACKAGE = ".oarlock.v1."

API_INTRO = """\
# RPC reference

<!-- Generated from proto/ by `make docs`. Edit the protos' comments, not this page. -->

This page lists Oarlock's gRPC API, for scripts and for controllers that do not use the SDK.
[Concepts](../concepts.md) explains its words, such as key, root and run. The package is
`oarlock.v1`. Every server also has reflection and `grpc.health.v1`.

```sh
grpcurl -plaintext -d '{"controller": "revision", "key": "demo/hello-00001"}' \\
  $OARLOCK_GATEWAY oarlock.v1.GatewayService/Inspect
```

Except on loopback, a call needs TLS, a Kubernetes token and the permission that its table names.
[Deploying](deploy.md) explains how to get them.
"""

SETTINGS_INTRO = """\
# Settings reference

<!-- Generated from the settings classes by `make docs`. Edit their docstrings, not this page. -->

This page lists the settings of each Oarlock process. [Concepts](../concepts.md) explains words such
as key, slot and parked.

You can give a setting in three ways. Flags override environment variables, which override the file.

| As | Example |
|---|---|
| A flag of `oarlock serve NAME` | `--log-level=debug` |
| A variable | `OARLOCK_LOG_LEVEL=debug`. An empty one counts as unset. |
| A key in a YAML file | `log-level: debug`, or `log_level`, or `logLevel` |

The sandbox takes them as `oarlock up --set NAME.SETTING=VALUE`, and the chart as
`NAME.settings.SETTING`, spelt as the flag is. A process reads them once, and stops with exit code 2
if one is wrong, naming it and where it was given. An unknown flag or key is an error, with the
nearest known name.

| Type | Written as |
|---|---|
| switch | `true`, `yes`, `on`, `1` and their opposites, in any case. A flag alone means `true`. |
| number | With or without quotes. |
| duration | `90s`, `1m30s`, `1.5h`, `14d` or `0`. Any other bare number is refused. |
| list | `a,b`, a YAML list, or a repeated flag. |
| map | A YAML map, which a flag or a variable gives as `{a: b}`. |
| path | `~` is your home directory. |

`--config` or `OARLOCK_CONFIG` names the file. It may have CRLF line ends, a byte-order mark and
comments, and may be empty.
"""

_TYPE_NAMES = {
    "bool": "switch",
    "int": "number",
    "float": "number",
    "timedelta": "duration",
    "tuple": "list",
    "dict": "map",
    "Path": "path",
}


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(' '.join(cell.split()).replace('|', '&#124;') for cell in cells)} |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)]) + "\n"


def proto_files() -> Sequence[pb.FileDescriptorProto]:
    """Compiled afresh, since the stubs lack the comments."""
    with tempfile.NamedTemporaryFile() as out:
        arguments = [f"-I{PROTOS}", f"-I{resources.files('grpc_tools') / '_proto'}"]
        arguments += ["--include_source_info", f"--descriptor_set_out={out.name}"]
        if protoc.main(["protoc", *arguments, *sorted(map(str, PROTOS.rglob("*.proto")))]):
            sys.exit("error: protoc refused the protos")
        return pb.FileDescriptorSet.FromString(Path(out.name).read_bytes()).file


def link(type_name: str) -> str:
    name = type_name.rpartition(".")[2]
    return f"[{name}](#{name.lower()})" if type_name.startswith(PACKAGE) else name


def field_type(field: pb.FieldDescriptorProto, message: pb.DescriptorProto) -> str:
    for entry in message.nested_type:
        if entry.options.map_entry and field.type_name.endswith(f".{entry.name}"):
            return "map of " + " to ".join(field_type(part, entry) for part in entry.field)
    scalar = pb.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    name = link(field.type_name) or scalar
    if field.label == field.LABEL_REPEATED:
        return f"list of {name}"
    return f"optional {name}" if field.proto3_optional else name


def api_sections(file: pb.FileDescriptorProto) -> Iterator[str]:
    comments = {tuple(at.path): at.leading_comments for at in file.source_code_info.location}

    def comment(*path: int) -> str:
        """The path is a field number of the file and an index, then perhaps a member's index."""
        full = path if len(path) == 2 else (*path[:2], 2, path[2])
        return "".join(f"{line.strip()}\n" for line in comments.get(full, "").splitlines())

    for index, service in enumerate(file.service):
        at = (file.SERVICE_FIELD_NUMBER, index)
        rows = [
            (
                f"`{method.name}`",
                link(method.input_type),
                "stream of " * method.server_streaming + link(method.output_type),
                "inspect"
                if method.options.idempotency_level == pb.MethodOptions.NO_SIDE_EFFECTS
                else "trigger",
                comment(*at, number),
            )
            for number, method in enumerate(service.method)
        ]
        heads = ("RPC", "Request", "Response", "Permission", "Meaning")
        yield from (f"## {service.name}\n", comment(*at), table(heads, rows))
    for index, message in enumerate(file.message_type):
        at = (file.MESSAGE_TYPE_FIELD_NUMBER, index)
        yield from (f"### {message.name}\n", comment(*at))
        if fields := [
            (f"`{field.name}`", field_type(field, message), comment(*at, number))
            for number, field in enumerate(message.field)
        ]:
            yield table(("Field", "Type", "Meaning"), fields)
    for index, enum in enumerate(file.enum_type):
        at = (file.ENUM_TYPE_FIELD_NUMBER, index)
        values = [(f"`{v.name}`", comment(*at, number)) for number, v in enumerate(enum.value)]
        yield from (f"### {enum.name}\n", comment(*at), table(("Value", "Meaning"), values))


def by_service(files: Sequence[pb.FileDescriptorProto]) -> list[pb.FileDescriptorProto]:
    """A file with no service has no heading, so it follows the first service that imports it."""
    served = [file for file in files if file.service]

    def place(file: pb.FileDescriptorProto) -> tuple[int, bool]:
        if file.service:
            return served.index(file), False
        importers = (at for at, each in enumerate(served) if file.name in each.dependency)
        return next(importers, len(served)), True

    return sorted(files, key=place)


def api_page() -> str:
    files = by_service(proto_files())
    services = ", ".join(link(PACKAGE + each.name) for file in files for each in file.service)
    sections = [section for file in files for section in api_sections(file)]
    return "\n".join([API_INTRO, f"The services are {services}.\n", *sections])


def type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if type(None) in arguments:
        return type_name(arguments[0])
    return _TYPE_NAMES.get((origin or annotation).__name__, "text")


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    items = map(show, value if isinstance(value, tuple) else [value])
    return ", ".join(f"`{item}`" for item in items if item)


def settings_section(title: str, cls: type[Settings], base: type[Settings] | None) -> str:
    """Only what `cls` adds to `base`, or changes."""

    def row(cls: type[Settings], name: str) -> tuple[str, ...]:
        field = cls.model_fields[name]
        aliases = "".join(f" Also read from `{alias}`." for alias in env_names(cls, name)[1:])
        meaning = f"{field.description}{aliases}"
        return f"`{flag_name(name)}`", type_name(field.annotation), default_of(field), meaning

    inherited = [row(base, name) for name in base.model_fields] if base else []
    rows = [each for name in cls.model_fields if (each := row(cls, name)) not in inherited]
    return f"## {title}\n\n{table(('Setting', 'Type', 'Default', 'Meaning'), rows)}"


def controller_settings() -> dict[str, type[Settings]]:
    """Those of Oarlock's own controllers, by name."""
    return {
        entry.name: entry.load().settings_type
        for entry in sorted(entry_points(group="oarlock.controllers"), key=lambda e: e.name)
        if entry.dist and entry.dist.name == "oarlock"
    }


def settings_page() -> str:
    sections = [
        settings_section("Every process", Settings, None),
        settings_section("gateway", GatewaySettings, Settings),
        settings_section("Every controller", ServiceSettings, Settings),
        *(settings_section(n, cls, ServiceSettings) for n, cls in controller_settings().items()),
        settings_section("issuer", IssuerSettings, Settings),
    ]
    return "\n".join([SETTINGS_INTRO, *sections])


def main() -> None:
    wanted = {
        ROOT / "docs/reference/api.md": api_page(),
        ROOT / "docs/reference/settings.md": settings_page(),
    }
    wanted[ROOT / "docs/develop/sdk-reference.md"] = sdk_page()
    components = {"gateway": GatewaySettings, "issuer": IssuerSettings, **controller_settings()}
    wanted |= chart_files(ROOT / "deploy/chart", components)
    wanted |= template_crds(ROOT / "deploy/chart/components/revision")
    wanted[ROOT / "deploy/chart/dashboard.json"] = dashboard_file(ROWS)
    stale = [path for path in wanted if not path.exists() or path.read_text() != wanted[path]]
    if "--check" not in sys.argv:
        for path in stale:
            path.write_text(wanted[path])
    elif stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"error: run `make docs`; these differ from their source: {names}")


if __name__ == "__main__":
    main()
