"""The manual's commands and links exist, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from isobole.cli import application

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands_in(text):
    lines = re.findall(r"^(?: {4})?isobole ([a-z-]+ (?:.* -o |screen\b).*)$", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_commands_parse_and_links_lead_somewhere(page):
    text, commands = (
        page.read_text(encoding="utf-8"),
        application().commands,
    )
    for name, *arguments in commands_in(text):
        assert commands[name].make_context(name, arguments).params
    for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text):
        assert (page.parent / link).exists(), link


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"]()


def test_the_page_of_columns_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_columns.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()
