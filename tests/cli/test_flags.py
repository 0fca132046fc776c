"""Only the command line speaks in flags."""

import ast
import re
from pathlib import Path

import pytest
import typer

import lmforge
from lmforge.cli import make_application
from lmforge.cli.flags import with_flags
from lmforge.core.errors import option

PACKAGE = Path(lmforge.__file__).parent
FLAG = r"(?<![\w-])--?[a-z][\w-]*+(?!=)"  # other tools' flags are written --name=value
# A parameter of api.load, which is no command, and one that the command requires as arguments.
PYTHON_ONLY = {"--columns", "--inputs"}
COMMANDS = typer.main.get_command(make_application()).commands.values()
FLAGS = {
    flag
    for command in COMMANDS
    for parameter in command.params
    for flag in (*parameter.opts, *parameter.secondary_opts)
    if flag.startswith("-")
}


def walk_library():
    """Yield each syntax node outside cli/ with its place. Docstrings are left out."""
    for path in sorted(PACKAGE.rglob("*.py")):
        if path.parent.name != "cli":
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.expr) and node not in docstrings:
                    yield f"{path.relative_to(PACKAGE)}:{node.lineno}", node


@pytest.fixture(scope="module")
def nodes():
    return list(walk_library())


def test_no_string_in_the_library_names_a_flag(nodes):
    named = [
        (place, word)
        for place, node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for word in re.findall(FLAG, node.value)
        if word in FLAGS
    ]
    assert {"-o", "--column"} <= FLAGS
    assert named == []


def test_every_option_that_the_library_names_has_a_flag(nodes):
    mentions = {
        (place, with_flags(option(node.args[0].value)))
        for place, node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "option"
        if isinstance(node.args[0], ast.Constant)
    }
    assert len(mentions) > 20
    assert not {(place, flag) for place, flag in mentions if flag not in FLAGS | PYTHON_ONLY}


def test_no_option_is_flattened_by_an_f_string(nodes):
    fields = [(place, node) for place, node in nodes if isinstance(node, ast.FormattedValue)]
    assert [place for place, node in fields if re.search(r"\boption\(", ast.unparse(node))] == []
