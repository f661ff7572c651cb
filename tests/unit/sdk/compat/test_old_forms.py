"""Old paths, names and hooks give the new objects, and warn."""

import importlib
import subprocess
import sys
from types import SimpleNamespace

import pytest

from oarlock import Controller
from oarlock.compat.aliases import MODULES, NAMES


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("old", [old for old in MODULES if not old.endswith("__main__")])
def test_an_old_module_warns_and_gives_the_objects_of_the_new_one(old, monkeypatch):
    monkeypatch.delitem(sys.modules, old, raising=False)
    with pytest.warns(DeprecationWarning, match="is now") as caught:
        module = importlib.import_module(old)
    assert f"{old} is now {MODULES[old]}" in [str(warning.message) for warning in caught]
    for name, value in vars(importlib.import_module(MODULES[old])).items():
        is_submodule = f"{old}.{name}" in MODULES
        if not (name.startswith("__") or is_submodule or f"{old}.{name}" in NAMES):
            assert getattr(module, name) is value


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("old", "new"), NAMES.items())
def test_an_old_name_warns_and_is_the_new_object(old, new):
    (old_module, old_name), (new_module, new_name) = old.rsplit(".", 1), new.rsplit(".", 1)
    module = importlib.import_module(old_module)
    with pytest.warns(DeprecationWarning, match=f"{old} is now {new}"):
        assert getattr(module, old_name) is getattr(importlib.import_module(new_module), new_name)


@pytest.mark.parametrize(
    "program",
    [
        "import oarlock.logs; oarlock.logs.log",
        "from oarlock import logs; logs.log",
        "from oarlock.gateways import *; Gateways, NotSynced",
        "from oarlock.issuer import rotation; rotation.__all__",
        "from oarlock.pause import Switches",
    ],
)
def test_each_way_to_import_warns_at_the_users_own_line(program):
    result = python("-c", program)
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("<string>:1: DeprecationWarning: oarlock.")


def test_a_misspelt_name_is_still_an_import_error():
    result = python("-c", "from oarlock.logs import lgo")
    assert "ImportError: cannot import name 'lgo'" in result.stderr


def test_the_issuer_runs_from_its_old_path():
    result = python("-m", "oarlock.issuer", "--help")
    assert (result.returncode, "--check-period" in result.stdout) == (0, True)


class Idle(Controller):
    async def reconcile(self, ctx):
        return None


class Current(Idle):
    async def conflicting_controller(self):
        return "found"


def instance(controller_type):
    return controller_type(SimpleNamespace(settings=None))


async def test_an_override_of_the_old_hook_is_called():
    with pytest.warns(DeprecationWarning, match=r"Old overrides rival\(\)"):

        class Old(Idle):
            async def rival(self):
                return "found"

    assert await instance(Old).conflicting_controller() == "found"


async def test_an_old_override_can_build_on_a_current_controller():
    with pytest.warns(DeprecationWarning, match="overrides rival"):

        class Old(Current):
            async def rival(self):
                return f"{await super().rival()}, and more"

    with pytest.warns(DeprecationWarning, match="is now conflicting_controller"):
        assert await instance(Old).conflicting_controller() == "found, and more"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_a_current_override_wins_over_an_old_one_that_it_inherits():
    class Old(Idle):
        async def rival(self):
            return "old"

    class Newer(Old):
        async def conflicting_controller(self):
            return f"{await super().conflicting_controller()}, and new"

    assert await instance(Newer).conflicting_controller() == "old, and new"
