import gzip
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lmforge.core.errors import UserError
from lmforge.corpus.output import replacing_file, replacing_folder


def fill(folder, text, **options):
    with replacing_folder(folder, "lm.arpa", **options) as new:
        (new / "lm.arpa").write_text(text)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "lm.arpa").write_text("old")
    with pytest.raises(OSError, match="full"), replacing_file(path) as file:
        file.write(b"half")
        raise OSError("full")
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("lm.arpa", "old")]


def test_the_extension_chooses_compression(tmp_path):
    with replacing_file(tmp_path / "lm.arpa.gz") as file:
        file.write(b"model")
    assert gzip.decompress((tmp_path / "lm.arpa.gz").read_bytes()) == b"model"


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    (tmp_path / "log.txt").write_text("queries")
    (tmp_path / "link").symlink_to("log.txt")
    writing = replacing_file(tmp_path / "link", [tmp_path / "*.txt"])
    with pytest.raises(UserError, match="also an input"), writing:
        pass
    assert (tmp_path / "log.txt").read_text() == "queries"


def test_a_failed_build_leaves_the_old_folder(tmp_path):
    fill(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt), replacing_folder(tmp_path / "out", "lm.arpa") as new:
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
    with pytest.raises(UserError, match="another kind"), replacing_folder(out, "acoustic.json"):
        pass
    assert (out / "lm.arpa").read_text() == "old"


def test_many_writers_take_turns_and_leave_no_litter(tmp_path):
    def write(number):
        with replacing_folder(tmp_path / "out", "lm.arpa") as new:
            (new / "lm.arpa").write_text(str(number))
            time.sleep(0.02)
            assert (new / "lm.arpa").read_text() == str(number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(24)))
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]
