"""Writing a project from the templates beside this module."""

import dataclasses
from importlib import metadata
from pathlib import Path
from string import Template

from oarlock.errors import InvalidInput
from oarlock_cli.scaffold.names import Names

_TEMPLATES = Path(__file__).with_name("templates")
_SUFFIX = ".tmpl"


def render(names: Names) -> dict[Path, str]:
    """Each file's text, by its path in the project."""
    values = dataclasses.asdict(names) | {"oarlock_version": metadata.version("oarlock")}
    files = {}
    for template in sorted(_TEMPLATES.rglob(f"*{_SUFFIX}")):
        first, *rest = template.relative_to(_TEMPLATES).with_suffix("").parts
        path = Path(names.package if first == "package" else first.replace("dot-", "."), *rest)
        files[path] = Template(template.read_text(encoding="utf-8")).substitute(values)
    return files


def write(files: dict[Path, str], directory: Path) -> None:
    """Only into a directory that is empty, or does not exist."""
    try:
        if directory.exists() and not directory.is_dir():
            raise InvalidInput(f"{directory} is not a directory: choose another --dir")
        directory.mkdir(parents=True, exist_ok=True)
        if found := min(directory.iterdir(), default=None):
            raise InvalidInput(
                f"{directory} is not empty (it has {found.name}): choose another --dir"
            )
        for path, text in files.items():
            (directory / path).parent.mkdir(exist_ok=True)
            with (directory / path).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise InvalidInput(f"cannot write a project in {directory}: {error.strerror}") from None
