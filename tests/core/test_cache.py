"""Running where little or nothing can be written, as in a container.

Permissions would not stop root, so a file stands where each folder would be made.
"""

import os
import subprocess
import sys
import tempfile

import pytest

from lmforge.core.cache import open_cache_folder

KERNEL = """
from lmforge.core.arrays import kernel

@kernel
def double(number):
    return 2 * number

print(double(21))
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files, for a user whose home cannot be written to."""
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    for name in ("LMFORGE_CACHE", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path / "tmp"


def test_without_a_home_the_cache_is_a_private_temporary_folder(temporary):
    root = open_cache_folder("stages").parent
    assert root.parent == temporary
    assert root.stat().st_mode & 0o777 == 0o700


def test_a_temporary_cache_that_others_can_write_to_is_refused(temporary):
    root = temporary / f"lmforge-cache-{os.getuid()}"
    root.mkdir()
    root.chmod(0o777)
    with pytest.raises(PermissionError, match="set LMFORGE_CACHE"):
        open_cache_folder("stages")


@pytest.mark.parametrize("has_cache", [True, False])
def test_kernels_run_from_a_read_only_install(temporary, tmp_path, monkeypatch, has_cache):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "kernels.py").write_text(KERNEL)
    if not has_cache:
        monkeypatch.setenv("LMFORGE_CACHE", str(tmp_path / "home"))
    assert subprocess.check_output([sys.executable, tmp_path / "kernels.py"]) == b"42\n"
    assert any(temporary.rglob("*.nbc")) == has_cache


def test_text_is_normalised_with_no_cache_at_all(temporary, tmp_path, monkeypatch, lmforge):
    monkeypatch.setenv("LMFORGE_CACHE", str(tmp_path / "home"))
    assert lmforge("normalize", stdin="2kg\n").stdout == "兩公斤\n"
