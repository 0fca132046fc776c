import pytest

from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.graph.lg import make_search_graph
from lmforge.graph.tokens.inventory import map_to_tokens, measure_coverage
from lmforge.graph.tokens.token_table import TokenTable
from tests.graph.cases import (
    best_path,
    lexicon_of,
    to_pynini,
    unigram_model,
    without_disambiguation,
)

BYTES = " ".join(f"<0x{byte:02X}>" for byte in range(256))


def spelled(words, tokens, locale=YUE_HK, **options):
    return map_to_tokens(words, locale, TokenTable(("<blk>", *tokens.split()), **options))


def ways(word, tokens, locale=YUE_HK, **options):
    entries = spelled([word], tokens, locale, **options).lexicon.entries
    return {" ".join(entry.phones): entry.probability for entry in entries}


@pytest.mark.parametrize(
    ("word", "tokens", "expected"),
    [
        ("個", "个 后", {"个": 1}),
        ("個", "個 後", {"個": 1}),
        ("個", "个 后 气 個", {"个": 1, "個": 0.2}),
        ("個", "個 後 氣 个", {"個": 1, "个": 0.2}),
        ("后", "後 后 個", {"后": 1}),
        ("嗰", "个 嗰", {"嗰": 1}),
        ("餸", "个 餸", {"餸": 1}),
        ("𨋢", "个 𨋢", {"𨋢": 1}),
        ("裏", "裡 個", {"裡": 1}),
        ("裏", "里 个", {"里": 1}),
        ("著", "着 著 个", {"着": 1, "著": 1}),
        ("香", "▁香 香", {"▁香": 1, "香": 1}),
        ("天氣", "天 气", {"天 气": 1}),
        ("天氣", "天 气 天气", {"天 气": 1, "天气": 1}),
        ("天氣好", "天 好 天气", {"天气 好": 1}),
        ("咗", f"个 {BYTES}", {"<0xE5> <0x92> <0x97>": 1}),
        ("咗", "个", {}),
        ("天氣", "天", {}),
        ("cat", "▁CA T ▁C A", {"▁CA T": 1}),
        ("cat", "▁cat ▁c a t", {"▁cat": 1}),
        ("cat", "▁ ▁D CA T", {"▁ CA T": 1}),
        ("cat", "▁cat ▁Cat ▁CAT ▁a", {"▁cat": 1, "▁Cat": 0.2, "▁CAT": 0.2}),
        ("cat", "C A T", {"C A T": 1}),
        ("cat", "| C A T", {"C A T |": 1, "C A T": 1e-6}),
        ("cat", "| C A T 貓", {"C A T |": 1, "C A T": 0.01}),
        ("it's", "I T S", {"I T S": 1}),
        ("it's", "I T S '", {"I T ' S": 1}),
        ("卡拉ok", "卡 拉 ▁OK", {"卡 拉 ▁OK": 1}),
        ("cat", "▁C A", {}),
    ],
)
def test_a_word_takes_the_recognisers_script_case_and_pieces(word, tokens, expected):
    assert ways(word, tokens) == expected


def test_a_simplified_character_takes_each_traditional_form():
    assert ways("发", "發 髮 個", CMN_CN) == {"發": 1, "髮": 1}


def test_a_long_word_does_not_multiply_its_spellings():
    found = ways("個" * 30, "个 后 個")
    assert len(found) == 4
    assert found[" ".join("个" * 30)] == 1


def test_a_long_token_stands_for_each_sequence_of_words_in_the_builds_script():
    entries = spelled(["頭", "發", "髮", "頭髮"], "头 发 ▁头发 电话").lexicon.entries
    assert {entry.word for entry in entries if entry.phones == ("▁头发",)} == {
        "頭髮",
        "<words:頭+髮>",
        "<words:頭+發>",
    }


def test_a_model_of_pieces_keeps_its_cuts():
    entries = spelled(["▁print", "er"], "▁PRINT ER ▁ER").lexicon.entries
    assert [entry.phones for entry in entries] == [("▁PRINT",), ("ER",)]


def test_english_is_cut_as_the_bpe_model_cuts_it(bpe):
    tokens = " ".join(bpe.id_to_piece(index) for index in range(len(bpe)))
    for word in ("printer", "hong", "iphone", "ointment", "zebra"):
        expected = " ".join(bpe.encode(word.upper(), out_type=str))
        assert ways(word, tokens, bpe_model=bpe.serialized_model_proto()) == {expected: 1}


def test_a_wrong_bpe_model_is_refused(bpe):
    with pytest.raises(UserError, match="two files of one recogniser"):
        ways("cat", "▁c a t", bpe_model=bpe.serialized_model_proto())
    for content in (b"<blk> 0\n", b""):
        with pytest.raises(UserError, match="not a SentencePiece model"):
            ways("cat", "▁c a t", bpe_model=content)


def test_coverage_is_weighted_by_count():
    counts = {"香": 60, "港": 10, "cat": 5, "dog": 25}
    found = measure_coverage(lexicon_of("香 a", "cat b"), counts)
    assert found == (0.65, 60 / 70, 5 / 30, ("dog", "港"))


@pytest.mark.parametrize(
    ("tokens", "heard", "expected"),
    [
        ("| K P O A 香", "P O P | K P O P | A A | 香", ["pop", "kpop", "aa", "香"]),
        ("| K P O A 香", "香 P O P 香", ["香", "pop", "香"]),
        ("▁K ▁P P OP 香", "▁P OP ▁K P OP ▁K 香", ["pop", "kpop", "k", "香"]),
        ("▁ ▁P K P OP 香", "▁ 香 ▁ K P OP ▁P OP K", ["香", "kpop", "popk"]),
    ],
)
def test_an_unseen_english_word_is_spelled_from_pieces(tokens, heard, expected):
    model = unigram_model({"pop": -1, "香": -1})

    def decode(penalty):
        s = spelled(["pop", "香"], tokens, spelling_penalty=penalty)
        graph = make_search_graph(model, s.lexicon, s.tokens, s.silence, s.oov_loop)
        lg = to_pynini(without_disambiguation(graph.fst, len(s.tokens)))
        best = best_path([s.tokens.index(token) for token in heard.split()], lg)
        return best and (graph.words_of(best[0]), best[1], graph.words_started[best[0]].sum())

    words, cost, bonuses = decode(7.0)
    unseen = sum(word not in model.vocabulary for word in expected)
    assert (words, bonuses) == (expected, len(expected))
    assert decode(9.0)[1] == pytest.approx(cost + 2 * unseen, abs=1e-3)
    assert (decode(None) is None) == bool(unseen)
