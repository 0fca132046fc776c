"""What the commands need in order to start."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from lmforge import api
from lmforge.cli import COMMANDS


def without(modules, *arguments, cwd=None):
    """Runs the command where these modules cannot be imported."""
    code = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    code += "from lmforge.cli import main; main()"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize("command", [[], ["build"], ["transcribe"]])
def test_help_imports_nothing_heavy(command):
    done = without(["numpy", "pyarrow", "pynini", "regex"], *command, "--help")
    assert done.returncode == 0, done.stderr
    names = command or [name for group in COMMANDS.values() for name in group]
    assert all(name in done.stdout for name in names)


def test_the_version_is_shown():
    done = without(["numpy"], "--version")
    assert (done.returncode, done.stdout) == (0, f"lmforge {version('lmforge')}\n")


def test_the_ngram_commands_need_no_pynini(tmp_path):
    (tmp_path / "a.txt").write_text("a b c\nb c\nc a b\n")
    for arguments in (
        "train a.txt -o a.arpa",
        "train a.txt --order 2 --memory 1G -o b.arpa",
        "mix a.arpa b.arpa --dev a.txt -o c.arpa",
        "prune c.arpa --size 12 --refit -o d.arpa",
        "check d.arpa",
        "ppl d.arpa --test a.txt",
    ):
        done = without(["pynini", "pywrapfst"], *arguments.split(), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert "perplexity" in done.stdout


@pytest.mark.parametrize(
    ("module", "arguments", "remedy"),
    [
        ("pynini", "normalize a.txt", "conda-forge"),
        ("pynini", "build a.txt -o out", "conda-forge"),
        ("torch", "train-acoustic a.txt -o out", "[audio]"),
    ],
)
def test_a_missing_library_is_named_with_its_remedy(tmp_path, module, arguments, remedy):
    (tmp_path / "a.txt").write_text("20\n")
    done = without([module], *arguments.split(), cwd=tmp_path)
    assert remedy in done.stderr
    assert "Traceback" not in done.stderr


def test_every_name_of_the_api_loads_and_is_documented():
    assert {"build", "Transcript", "UserError"} <= set(dir(api))
    assert all(getattr(api, name).__doc__ for name in api.__all__)
