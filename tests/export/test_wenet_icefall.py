"""WeNet's and icefall's folders, read by the libraries that those toolkits build on."""

import kaldifst
import pynini
import pytest

from lmforge.api._export import export
from lmforge.builds.folder import BuildDir
from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.graph.grammar_fst import make_grammar_fst
from tests.export.files import CHARACTERS, decode_clean_frames, rows, symbols, token_file
from tests.graph.cases import QUERIES, TO_SIMPLIFIED, to_pynini

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def test_wenet_prints_only_words_of_the_model(folder, tmp_path, bpe):
    pieces = [bpe.id_to_piece(index) for index in range(len(bpe))]
    units = ["<blank>", *pieces, *CHARACTERS.translate(TO_SIMPLIFIED), "港天", "<sos/eos>"]
    (tmp_path / "bpe.model").write_bytes(bpe.serialized_model_proto())
    out = tmp_path / "out"
    export(folder, out, "wenet", tokens=token_file(folder, units), bpe_model=tmp_path / "bpe.model")

    assert symbols(out / "units.txt") == units
    assert symbols(out / "tokens.txt") == ["<eps>", *units, "#0"]
    words = symbols(out / "words.txt")
    assert set(words) - {"<eps>", "#0"} == set(BuildDir(folder).model().vocabulary.words)
    tlg = kaldifst.StdVectorFst.read(str(out / "TLG.fst"))
    for query in map(split_mixed_tokens, QUERIES):
        cuts = (
            word.translate(TO_SIMPLIFIED) if is_han(word) else bpe.encode_as_pieces(word.upper())
            for word in query
        )
        path = decode_clean_frames(tlg, units, [unit for cut in cuts for unit in cut])
        assert [words[olabel] for _, olabel in path if olabel] == query


def compile_text(path):
    return kaldifst.compile(path.read_text(encoding="utf-8"), acceptor=False)


@pytest.mark.parametrize(
    "given",
    [None, ["<blk>", "<sos/eos>", "<unk>", " ", *LETTERS, *CHARACTERS.translate(TO_SIMPLIFIED)]],
    ids=["new model", "trained model"],
)
def test_icefalls_l_and_g_determinise_and_read_every_query(folder, tmp_path, given):
    out = tmp_path / "out"
    export(folder, out, "icefall", tokens=given and token_file(folder, given))
    tokens = symbols(out / "tokens.txt")
    words = symbols(out / "words.txt")
    assert tokens[:3] == ["<blk>", "<sos/eos>", "<unk>"]
    if given:
        assert tokens[: tokens.index("#0")] == [t.replace(" ", "<space>") for t in given]
    assert words[0] == "<eps>"
    assert words[-3:] == ["#0", "<s>", "</s>"]
    lexicon = rows(out / "lexicon.txt")
    assert ["<UNK>", "<unk>"] in lexicon
    disambiguated = rows(out / "lexicon_disambig.txt")
    assert [[cell for cell in row if cell[0] != "#"] for row in disambiguated] == lexicon

    l_disambig = compile_text(out / "L_disambig.fst.txt")
    g = compile_text(out / "G_3_gram.fst.txt")
    assert g.start == l_disambig.start == 0
    kaldifst.arcsort(l_disambig, sort_type="olabel")
    lg = kaldifst.compose(l_disambig, g)
    kaldifst.determinize_star(lg)
    lg.write(str(tmp_path / "LG.fst"))
    lg = pynini.Fst.read(str(tmp_path / "LG.fst"))
    lg.relabel_pairs(ipairs=[(label, 0) for label in range(tokens.index("#0"), len(tokens))])

    spellings = {word: spelling for word, *spelling in reversed(lexicon)}
    for query in map(split_mixed_tokens, QUERIES):
        labels = "".join(f"[{tokens.index(token)}]" for word in query for token in spellings[word])
        path = pynini.shortestpath(pynini.accep(labels) @ lg).paths()
        assert [words[label] for label in path.olabels() if label] == query


def test_g_as_text_is_the_same_transducer(folder, tmp_path):
    out = tmp_path / "out"
    export(folder, out, "icefall")
    compile_text(out / "G_3_gram.fst.txt").write(str(tmp_path / "G.fst"))
    g = make_grammar_fst(BuildDir(folder).model(), symbols(out / "words.txt")[:-3])
    assert pynini.isomorphic(pynini.Fst.read(str(tmp_path / "G.fst")), to_pynini(g))
