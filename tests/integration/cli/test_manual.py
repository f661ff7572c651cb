import os
import re
from pathlib import Path

import pytest

from tests.support.cli.manual import TASKS, follow, helm_values, steps
from tests.support.cli.user import OARLOCK, ROOT, user_environment
from tests.support.deploy import chart

INSTALLED = user_environment(PATH=f"{Path(OARLOCK).parent}{os.pathsep}{os.environ['PATH']}")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_HELM = [
    ROOT / "docs/reference/deploy.md",
    *(page for page in sorted(TASKS.glob("*.md")) if "\nhelm " in page.read_text()),
]


def test_the_readme_from_after_the_install(tmp_path):
    """test_install.py follows it from the top."""
    _install, *rest = steps(ROOT / "README.md")
    output = follow(rest, tmp_path, INSTALLED)
    assert "revision reconciles it" in output
    assert "hpa-marker" in output.partition("<main")[2]


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_tutorial_gives_the_output_that_it_shows(tmp_path):
    assert "Stopped the sandbox" in follow(steps(ROOT / "docs/tutorial.md"), tmp_path, INSTALLED)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_upgrading_nodes_gives_the_output_that_the_page_shows(tmp_path):
    output = follow(steps(ROOT / "docs/tasks/upgrade-nodes.md"), tmp_path, INSTALLED)
    assert "Stopped the sandbox" in output


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_planning_gives_the_output_that_the_page_shows(tmp_path):
    assert "Stopped the sandbox" in follow(
        steps(ROOT / "docs/reference/plan.md"), tmp_path, INSTALLED
    )


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_HELM, ids=lambda page: page.name)
def test_the_chart_takes_the_values_of_each_helm_command(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = helm_values(page, tmp_path)
    assert commands
    for flags in commands:
        assert chart.render({}, *flags), flags


def test_every_link_leads_somewhere_and_the_readme_has_every_page():
    def links(page):
        text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)
        return [
            ((page.parent / path).resolve() if path else page, anchor) for path, anchor in found
        ]

    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]

    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}
