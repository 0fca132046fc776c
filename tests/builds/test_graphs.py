import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pynini
import pytest

from lmforge.builds import graphs
from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import load_or_compile_graph, write_graphs
from lmforge.core.errors import UserError
from lmforge.core.locale import YUE_HK
from lmforge.graph.lg import make_search_graph
from lmforge.graph.tokens.inventory import get_graph_name, map_to_phones
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.lexicon.phones import get_phone_set
from tests.graph.cases import best_path, to_pynini, without_disambiguation

SYLLABLES = get_phone_set(YUE_HK)
LETTERS = TokenTable(("|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'", "<unk>", "<pad>"), blank=29)


def same(one, other):
    arrays = zip(one.fst, other.fst, strict=True)
    names = (one.tokens, one.words) == (other.tokens, other.words)
    return names and all(np.array_equal(a, b) for a, b in arrays)


def read(graph, tokens):
    lg = to_pynini(without_disambiguation(graph.fst, len(graph.tokens)))
    best = best_path([graph.tokens.index(token) for token in tokens], lg)
    return best and graph.words_of(best[0])


def forbid_compiling(monkeypatch):
    for name in ("save_graphs", "compile_graph"):
        monkeypatch.setattr(graphs, name, lambda *_: pytest.fail("compiled again"))


@pytest.mark.parametrize("inventory", [SYLLABLES, LETTERS])
def test_a_graph_is_made_once_and_moves_with_its_build(folder, inventory, monkeypatch):
    made = load_or_compile_graph(BuildDir(folder), inventory)
    moved = shutil.copytree(folder, folder.with_name("moved"), copy_function=shutil.copy)
    forbid_compiling(monkeypatch)
    assert same(made, load_or_compile_graph(BuildDir(moved), inventory))


def test_a_new_builds_graph_is_the_one_that_is_loaded(folder, monkeypatch):
    build = BuildDir(folder)
    write_graphs(folder, build.model(), build.lexicon(), SYLLABLES)
    spelled = map_to_phones(build.lexicon(), SYLLABLES)
    made = make_search_graph(build.model(), spelled.lexicon, spelled.tokens)
    forbid_compiling(monkeypatch)
    assert same(made, load_or_compile_graph(build, SYLLABLES))


def test_the_saved_l_and_g_compose_to_the_saved_lg(folder):
    load_or_compile_graph(BuildDir(folder), phones := get_phone_set(YUE_HK, "main-vowel"))
    place = folder / "graphs" / get_graph_name(phones)
    lexicon, g, lg = (pynini.Fst.read(str(place / f"{name}.fst")) for name in ("L", "G", "LG"))
    assert pynini.randequivalent(lexicon @ g, lg, npath=50, delta=0.01, seed=1)
    for name, labels in (("tokens", "ilabel"), ("words", "olabel")):
        table = pynini.SymbolTable.read_text(str(place / f"{name}.txt"))
        assert all(table.member(getattr(arc, labels)) for s in lg.states() for arc in lg.arcs(s))


def test_a_hugging_face_vocabulary_reads_letters(folder):
    graph = load_or_compile_graph(BuildDir(folder), LETTERS)
    assert graph.tokens[0] == "<pad>"
    assert read(graph, "HONG|KONG|TRAM") == ["hong", "kong", "tram"]
    missing = folder / "graphs" / get_graph_name(LETTERS) / "missing.txt"
    assert "香" in missing.read_text(encoding="utf-8").split()


def test_an_edited_lexicon_is_used_at_once(folder):
    assert not read(load_or_compile_graph(BuildDir(folder), SYLLABLES), ["maau1"])
    with (folder / "lexicon.txt").open("a", encoding="utf-8") as file:
        file.write("香\t0.5\tmaau1\n")
    assert read(load_or_compile_graph(BuildDir(folder), SYLLABLES), ["maau1"]) == ["香"]


@pytest.mark.parametrize("name", ["LG.fst", "words.txt"])
def test_a_damaged_graph_is_made_again(folder, name):
    made = load_or_compile_graph(BuildDir(folder), SYLLABLES)
    path = folder / "graphs/syllable" / name
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert same(made, load_or_compile_graph(BuildDir(folder), SYLLABLES))
    assert path.read_bytes() == whole


def test_a_build_that_cannot_be_written_to_uses_the_cache(folder, monkeypatch):
    (folder / "graphs").touch()  # permissions would not stop root
    made = load_or_compile_graph(BuildDir(folder), SYLLABLES)
    forbid_compiling(monkeypatch)
    assert same(made, load_or_compile_graph(BuildDir(folder), SYLLABLES))


def test_a_graph_is_usable_with_nowhere_to_keep_it(folder, monkeypatch):
    (folder / "graphs").touch()
    monkeypatch.setenv("LMFORGE_CACHE", str(folder / "graphs"))
    assert read(load_or_compile_graph(BuildDir(folder), SYLLABLES), ["hoeng1", "gong2"]) == [
        "香",
        "港",
    ]


def test_several_users_at_once_get_the_same_graph(folder):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(
            lambda _: load_or_compile_graph(BuildDir(folder), SYLLABLES), range(4)
        )
    assert all(same(first, other) for other in others)
    assert [path.name for path in (folder / "graphs").iterdir()] == ["syllable"]


def test_no_word_in_common_is_refused_and_leaves_no_file(folder):
    (folder / "lexicon.txt").write_text("貓\t1\tmaau1\n", encoding="utf-8")
    with pytest.raises(UserError, match="no word in common"):
        load_or_compile_graph(BuildDir(folder), SYLLABLES)
    assert not list(folder.glob("graphs/*"))
