"""The rules of the tree that import-linter cannot check."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
MOST_MODULES = 18


def source_files():
    for top in ("sdk", "gateway", "services", "cli"):
        yield from (path for path in (ROOT / top).rglob("*.py") if "_pb2" not in path.name)


def imports_among_tests():
    """Pairs of a file in tests/ and a module there that it imports, each as its parts."""
    for path in (ROOT / "tests").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith("tests."):
                        yield path.relative_to(ROOT).parts, tuple(name.split("."))


def test_no_package_has_too_many_modules():
    sizes = Counter(path.parent for path in source_files())
    assert {package: size for package, size in sizes.items() if size > MOST_MODULES} == {}


def test_suites_share_only_what_is_in_support():
    crossing = [
        (importer, imported)
        for importer, imported in imports_among_tests()
        if imported[1] not in ("support", importer[1])
    ]
    assert crossing == []


def test_nothing_imports_a_test_or_a_conftest():
    offending = [
        (importer, imported)
        for importer, imported in imports_among_tests()
        if any(part == "conftest" or part.startswith("test_") for part in imported)
    ]
    assert offending == []


def test_the_architecture_page_lists_every_package():
    packages = {str(path.parent.relative_to(ROOT)) for path in source_files()}
    assert listed_packages() == packages


def listed_packages():
    """The lines of the page's trees that name a directory. Indentation gives the parent."""
    page = (ROOT / "docs/develop/architecture.md").read_text()
    found, parents = set(), []
    for indent, name in re.findall(r"(?m)^( *)([\w/]+)/(?: |$)", page):
        parents[len(indent) // 2 :] = [name]
        found.add("/".join(parents))
    return found
