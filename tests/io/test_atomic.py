import gzip
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from lmforge.core.errors import UserError
from lmforge.io.atomic import ARPA_FILE, atomic_directory, atomic_write


def fill(folder, text, **options):
    with atomic_directory(folder, "lm.arpa", **options) as new:
        (new / "lm.arpa").write_text(text)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "lm.arpa").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError("full")
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("lm.arpa", "old")]


def test_the_extension_chooses_compression(tmp_path):
    with atomic_write(tmp_path / "lm.arpa.gz") as file:
        file.write(b"model")
    assert gzip.decompress((tmp_path / "lm.arpa.gz").read_bytes()) == b"model"


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    (tmp_path / "log.txt").write_text("queries")
    (tmp_path / "link").symlink_to("log.txt")
    writing = atomic_write(tmp_path / "link", [tmp_path / "*.txt"])
    with pytest.raises(UserError, match="also an input"), writing:
        pass
    assert (tmp_path / "log.txt").read_text() == "queries"


def test_a_failed_build_leaves_the_old_folder(tmp_path):
    fill(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt), atomic_directory(tmp_path / "out", "lm.arpa") as new:
        (new / "lm.arpa").write_text("half")
        raise KeyboardInterrupt
    assert (tmp_path / "out/lm.arpa").read_text() == "old"
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]


def test_a_new_folder_keeps_the_users_files_and_drops_what_was_derived(tmp_path):
    fill(out := tmp_path / "out", "old", later=["scales.json"])
    (out / "scales.json").write_text("stale")
    (out / "notes").mkdir()
    (out / "notes/mine.txt").write_text("keep")
    fill(out, "new")
    assert (out / "lm.arpa").read_text() == "new"
    assert (out / "notes/mine.txt").read_text() == "keep"
    assert not (out / "scales.json").exists()


def test_a_strangers_folder_is_refused(tmp_path):
    (tmp_path / "lm.arpa").write_text("theirs")
    with pytest.raises(UserError, match="did not make"):
        fill(tmp_path, "ours")
    assert (tmp_path / "lm.arpa").read_text() == "theirs"


def test_a_folder_whose_model_is_an_input_is_refused(tmp_path):
    fill(out := tmp_path / "out", "old")
    with pytest.raises(UserError, match="holds the input"):
        fill(out, "new", inputs=[out / "lm.arpa"])


def test_another_kind_of_output_is_not_replaced(tmp_path):
    fill(out := tmp_path / "out", "old")
    with pytest.raises(UserError, match="another kind"), atomic_directory(out, "acoustic.json"):
        pass
    assert (out / "lm.arpa").read_text() == "old"


@pytest.mark.parametrize(
    ("content", "is_replaced"),
    [
        (b"", True),
        (b"\xef\xbb\xbf\\data\\\r\nngram 1=3\r\n", True),
        (gzip.compress(b"made by hand\n\n\\data\\\nngram 1=3\n"), True),
        (b"path\nC:\\data\\\n", False),
        (b"lmforge rules 1\n", False),
        (gzip.compress(b"query\tcount\n"), False),
        (gzip.compress(b"query\tcount\n")[:20], False),
        (bytes(range(256)), False),
    ],
    ids=["empty", "windows", "gzip", "table", "rules", "gzipped table", "cut short", "binary"],
)
def test_a_file_replaces_only_its_own_kind(tmp_path, content, is_replaced):
    path = tmp_path / "output"
    path.write_bytes(content)
    outcome = nullcontext() if is_replaced else pytest.raises(UserError, match="not an ARPA model")
    with outcome, atomic_write(path, kind=ARPA_FILE) as file:
        file.write(b"new")
    assert path.read_bytes() == (b"new" if is_replaced else content)


def test_no_output_goes_into_the_parts_of_another(tmp_path):
    out = tmp_path / "out"
    fill(out, "old", later=["graphs"])
    fill(out / "graphs/syllable", "a graph", is_part=True)
    for place in ("graphs", "graphs/syllable", "graphs/new"):
        with pytest.raises(UserError, match="belongs to another output"):
            fill(out / place, "an export")
    writing = atomic_write(out / "graphs/lm.arpa", kind=ARPA_FILE)
    with pytest.raises(UserError, match="belongs to another output"), writing:
        pass
    assert (out / "graphs/syllable/lm.arpa").read_text() == "a graph"
    fill(out / "export", "an export")
    fill(out, "new")
    assert (out / "export/lm.arpa").read_text() == "an export"


def mode(path):
    return path.stat().st_mode & 0o7777


@pytest.mark.parametrize("wanted", [0o600, 0o664, 0o444])
def test_a_file_keeps_its_mode_and_is_private_meanwhile(tmp_path, wanted):
    path = tmp_path / "lm.arpa"
    path.touch()
    path.chmod(wanted)
    os.utime(path, (0, 0))
    with atomic_write(path):
        assert [mode(partial) for partial in tmp_path.glob(".*")] == [0o600]
    assert mode(path) == wanted
    assert path.stat().st_mtime > 0


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_write(tmp_path / "new"):
        pass
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")


@pytest.mark.parametrize("wanted", [0o700, 0o2770])
def test_a_folder_and_its_parts_keep_their_modes_and_group(tmp_path, wanted):
    out = tmp_path / "out"
    out.mkdir()
    group = 4321 if os.getuid() == 0 else os.getgroups()[-1]
    os.chown(out, -1, group)
    out.chmod(wanted)
    with atomic_directory(out, "lm.arpa") as new:
        assert mode(new) == wanted
        (new / "lm.arpa").touch()
    (out / "lm.arpa").chmod(0o600)
    fill(out, "new")
    assert (mode(out), out.stat().st_gid, mode(out / "lm.arpa")) == (wanted, group, 0o600)


def test_many_writers_take_turns_and_leave_no_litter(tmp_path):
    def write(number):
        with atomic_directory(tmp_path / "out", "lm.arpa") as new:
            (new / "lm.arpa").write_text(str(number))
            time.sleep(0.02)
            assert (new / "lm.arpa").read_text() == str(number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(24)))
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]
