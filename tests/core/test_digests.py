import shutil

import pytest

from lmforge.core import digests
from lmforge.core.digests import MIN_REMEMBERED_BYTES, digest_code, is_intact, write_manifest


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "stored/deep/er").mkdir(parents=True)
    (tmp_path / "stored/deep/er/small").write_bytes(b"small")
    (tmp_path / "stored/large").write_bytes(bytes(MIN_REMEMBERED_BYTES))
    write_manifest(tmp_path / "stored")
    return tmp_path / "stored"


def test_code_is_digested_through_subfolders_and_links_but_not_caches(tmp_path):
    for name in ("package/__pycache__", "elsewhere/inverse"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "package/grammars").symlink_to(tmp_path / "elsewhere")
    before = digest_code(tmp_path / "package")
    (tmp_path / "package/__pycache__/a.pyc").write_text("compiled")
    (tmp_path / "package/.a.py.swp").write_text("an editor's")
    assert digest_code(tmp_path / "package") == before
    (tmp_path / "elsewhere/inverse/numbers.py").write_text("rules")
    assert digest_code(tmp_path / "package") != before


def test_a_copy_is_intact_and_its_large_parts_are_read_only_once(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    read = []
    read_digest = digests._read_digest
    monkeypatch.setattr(digests, "_read_digest", lambda p: read.append(p) or read_digest(p))
    assert all(is_intact(each) for each in (folder, copy, copy, copy))
    assert [path for path in read if path.name == "large"] == [copy / "large"]


@pytest.mark.parametrize("name", ["large", "deep/er/small", "_parts.json"])
@pytest.mark.parametrize("damage", ["missing", "cut short", "one byte"])
@pytest.mark.parametrize("allow_extra", [False, True])
def test_any_damage_is_found(folder, tmp_path, name, damage, allow_extra):
    data = (folder / name).read_bytes()
    half = len(data) // 2
    damaged = tmp_path / "damaged"
    damaged.write_bytes(
        data[:half] if damage == "cut short" else data[:half] + b"!" + data[half + 1 :]
    )
    shutil.copystat(folder / name, damaged)
    damaged.replace(folder / name)
    if damage == "missing":
        (folder / name).unlink()
    assert not is_intact(folder, allow_extra=allow_extra)


def test_an_extra_part_is_damage_unless_it_is_allowed(folder):
    (folder / "_SUCCESS").touch()
    assert is_intact(folder)
    (folder / "large copy").touch()
    assert not is_intact(folder)
    assert is_intact(folder, allow_extra=True)
