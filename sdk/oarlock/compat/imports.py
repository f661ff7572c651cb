"""Makes the old paths of the alias table importable, with a DeprecationWarning."""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from oarlock.compat.aliases import MODULES, NAMES


def serve_old_modules() -> None:
    # First, or the files of an old package would be found and loaded a second time.
    sys.meta_path.insert(0, _Importer())


def old_module(name: str) -> ModuleType:
    """For the `__getattr__` of its package, whose caller gets the warning."""
    _warn(name, MODULES[name], stacklevel=4)
    return importlib.import_module(name)


def serve_old_names(module: str) -> None:
    """Let a module that kept its path answer for the names that have left it."""

    def old_name(name: str) -> Any:
        if not (new := NAMES.get(f"{module}.{name}")):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        _warn(f"{module}.{name}", new)
        return _resolve(new)

    vars(sys.modules[module])["__getattr__"] = old_name


class _OldModule(ModuleType):
    """Stands at an old path, and hands out the objects of the new module."""

    def __getattr__(self, name: str) -> Any:
        if new := NAMES.get(f"{self.__name__}.{name}"):
            _warn(f"{self.__name__}.{name}", new)
            return _resolve(new)
        if name == "__all__":
            return [known for known in dir(self) if not known.startswith("_")]
        if name.startswith("__") or f"{self.__name__}.{name}" in MODULES:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(MODULES[self.__name__]), name)

    def __dir__(self) -> list[str]:
        old_names = (path.rpartition(".") for path in NAMES)
        renamed = [name for module, _, name in old_names if module == self.__name__]
        return [*dir(importlib.import_module(MODULES[self.__name__])), *renamed]


class _Importer:
    """Both the finder and the loader of the old modules."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in MODULES:
            return None
        is_package = any(other.startswith(f"{name}.") for other in MODULES)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _OldModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        _warn(module.__name__, MODULES[module.__name__])

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        spec: Any = importlib.util.find_spec(MODULES[name])
        code: CodeType = spec.loader.get_code(spec.name)
        return code


def _resolve(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def _warn(old: str, new: str, stacklevel: int = 3) -> None:
    warnings.warn(f"{old} is now {new}", DeprecationWarning, stacklevel=stacklevel)
