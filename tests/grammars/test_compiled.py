import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lmforge


@pytest.fixture
def copy(tmp_path):
    """A copy of the package to edit, and a way to run it with a cache of its own."""
    package = Path(lmforge.__file__).parent
    (tmp_path / "lmforge").mkdir()
    for part in package.iterdir():
        if part.name == "grammars":
            shutil.copytree(part, tmp_path / "lmforge/grammars")
        else:
            (tmp_path / "lmforge" / part.name).symlink_to(part)

    def normalize(line):
        return subprocess.run(
            [sys.executable, "-m", "lmforge", "normalize"],
            input=line,
            cwd=tmp_path,
            env=os.environ | {"LMFORGE_CACHE": str(tmp_path / "cache")},
            capture_output=True,
            encoding="utf-8",
        )

    return normalize


def test_a_grammar_is_compiled_again_only_when_it_changes(copy, tmp_path):
    assert copy("2kg").stdout == "兩公斤\n"
    [compiled] = (tmp_path / "cache/grammars").iterdir()
    written = compiled.stat().st_mtime_ns
    assert copy("2kg").stdout == "兩公斤\n"
    assert compiled.stat().st_mtime_ns == written

    compiled.write_bytes(compiled.read_bytes()[:1000])
    assert copy("2kg").stdout == "兩公斤\n"

    units = tmp_path / "lmforge/grammars/lists/units.tsv"
    units.write_text(units.read_text("utf-8").replace("\t公斤|k g", "\tkilo|k g"), "utf-8")
    assert copy("2kg").stdout == "兩kilo\n"


def test_a_row_without_tabs_is_refused_with_its_line(copy, tmp_path):
    units = tmp_path / "lmforge/grammars/lists/units.tsv"
    units.write_text("written\tyue\nkg 公斤\n", "utf-8")
    refusal = copy("2kg").stderr
    assert "units.tsv, line 2" in refusal
    assert "Traceback" not in refusal
