import os
import py_compile
from pathlib import Path

import pytest

from oarlock.errors import InvalidInput
from oarlock.sandbox.custom.controller import CustomController
from oarlock.sandbox.custom.sources import Sources

CODE = """\
from oarlock import Controller
from oarlock.keys import POD
import prices
print("a module may print")

class Shop(Controller):
    name, main_kind = "shop", POD
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/controller.py").write_text(CODE)
    (tmp_path / "prices.py").touch()
    return tmp_path


def load(project, name="shop"):
    env = {"PYTHONPATH": str(project)}
    return CustomController(name, "shop.controller:Shop", env, dispatched=True)


def test_it_follows_the_package_and_its_own_imports_and_no_library(project):
    (project / "shop/imported_late.py").touch()
    (project / "shop/.#controller.py").touch()
    (project / "unrelated.py").touch()
    followed = {str(file.relative_to(project)) for file in load(project).sources.stamps()}
    assert followed == {
        "prices.py",
        "shop/__init__.py",
        "shop/controller.py",
        "shop/imported_late.py",
    }


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        ("\ndef (", r"SyntaxError: invalid syntax \(.*prices.py, line 2\)$"),
        ("import taxes", r"No module named 'taxes' \(.*prices.py, line 1\)$"),
        ("import os; os._exit(3)", "exited with 3: no output$"),
    ],
)
def test_code_that_does_not_load_is_one_line(project, prices, cause):
    (project / "prices.py").write_text(prices)
    with pytest.raises(InvalidInput, match=f"^shop: .*{cause}"):
        load(project)


def test_a_name_that_the_gateway_would_refuse_is_refused_at_once(project):
    with pytest.raises(InvalidInput, match=r"^store: the name of .* is 'shop'"):
        load(project, "store")


def test_a_save_by_rename_a_new_file_and_a_deletion_are_changes(project):
    sources = Sources([str(project / "shop")])
    assert sources.changed() == []
    (project / "draft").write_text(CODE)
    (project / "draft").replace(project / "shop/controller.py")
    (project / "shop/more.py").touch()
    (project / "shop/__init__.py").unlink()
    assert [file.name for file in sources.changed()] == ["__init__.py", "controller.py", "more.py"]


def test_a_save_during_a_load_is_not_lost(project):
    paths = [str(project / "prices.py")]
    sources = Sources(paths)
    sources.begin_load()
    (project / "prices.py").write_text("later = 1")
    sources.end_load(paths, broken=False)
    assert sources.changed() == [project / "prices.py"]


def test_after_a_failed_load_a_new_module_beside_the_others_is_a_change(project):
    sources = Sources([str(project / "prices.py")])
    sources.begin_load()
    sources.end_load([], broken=True)
    assert sources.changed() == []
    (project / "taxes.py").touch()
    assert sources.changed() == [project / "taxes.py"]


def test_bytecode_that_python_would_still_trust_is_dropped(project):
    file = project / "prices.py"
    file.write_text("price = 1")
    before, bytecode = file.stat(), Path(py_compile.compile(file))
    sources = Sources([str(file)])
    (project / "draft").write_text("price = 2")
    (project / "draft").replace(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    sources.begin_load()
    assert not bytecode.exists()
