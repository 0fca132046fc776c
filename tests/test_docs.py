import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from lmforge.api._build import GENERAL_TEXT
from lmforge.cli import make_application
from lmforge.recipe import Section, TextFiles

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(GENERAL_TEXT, "yue", "hkcancor")  # a tenth of the usual corpus's size
    text = read(ROOT / "docs/python.md").replace("\n```\n", "\n\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted > 20
    assert not failed


def test_the_piped_examples_give_what_they_show():
    example = re.compile(
        r"^\$ ((?:echo|printf) .*\| lmforge (?!decode|correct).*)\n((?:[^$`].*\n)+)", re.M
    )
    examples = [found for page in PAGES for found in example.findall(read(page))]
    assert len(examples) > 4
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    for command, shown in examples:
        given = subprocess.check_output(command, shell=True, env=os.environ | {"PATH": path})
        assert given.decode() == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        headings = re.findall(r"^#+ (.*)", read(page.parent / name if name else page), re.M)
        anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, f"{name}#{anchor}"


def test_every_command_and_recipe_key_is_in_the_manual():
    commands = read(ROOT / "docs/commands.md")
    for name in typer.main.get_command(make_application()).commands:
        assert f"`{name} " in commands
    recipes = read(ROOT / "docs/recipes.md") + commands
    recipes += read(ROOT / "docs/reports.md")
    tables = [*Section.__subclasses__(), *TextFiles.__subclasses__()]
    for key in {key for table in tables for key in table.model_fields}:
        assert re.search(rf"[`\[.]{key}[`\].]|^{key} =", recipes, re.M), key
