import pytest

from lmforge.asr.syllable_parser import MAX_LINE_LENGTH, SyllableParser
from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.decode.ctc import CtcDecoder
from lmforge.decode.scales import Scales
from lmforge.graph.lg import make_search_graph
from lmforge.lexicon.phones import get_phone_set
from lmforge.normalize.normalizer import Normalizer
from tests.graph.cases import lexicon_of, unigram_model

# A word, its reading, and its log10 probability.
CANTONESE = {
    "香 hoeng1": -2, "響 hoeng2": -3, "港 gong2": -2, "講 gong2": -2.5, "謝 ze6": -2, "部 bou6": -2,
    "壞 waai6": -2, "咗 zo2": -2, "康 hong1": -3, "抗 kong3": -3, "文 man4": -1.5, "man M AE N": -3,
    "hong HH AO NG": -2, "kong K AO NG": -2, "printer P R IH N T ER": -6,
    "bookkeeper B UH K K IY P ER": -3,
}  # fmt: skip
MANDARIN = {"好 hao3": -1, "的 de5": -2, "得 de2": -1.5, "绿 lv4": -2, "路 lu4": -1, "你 ni3": -2}


def decoding(locale, rows):
    phones, lexicon = get_phone_set(locale), lexicon_of(*rows)
    model = unigram_model({row.split()[0]: logprob for row, logprob in rows.items()})
    graph = make_search_graph(model, lexicon, ("<blk>", *phones.units))
    reader = SyllableParser(phones, graph.tokens, graph.words, lexicon, Normalizer(locale))
    decoder = CtcDecoder(graph)
    return lambda line, nbest=1: decoder.decode(reader.parse(line), Scales(1, 0), nbest)


@pytest.fixture(scope="module")
def cantonese():
    return decoding(YUE_HK, CANTONESE)


@pytest.fixture(scope="module")
def mandarin():
    return decoding(CMN_CN, MANDARIN)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("hoeng1 gong2", "香港"),
        ("hoeng2 gong2", "響港"),
        ("hoeng gong", "香港"),
        ("hoenggong", "香港"),
        ("hoeng2 gong", "響港"),
        (" Hoeng1gong2，ＺＥ６\u3000ze⁶!", "香港謝謝"),
        ("ze6 ze6", "謝謝"),
        ("bou6 printer waai6 zo2", "部printer壞咗"),
        ("部/bou6 printer/P-R-IH-N-T-ER 壞/waai6", "部printer壞"),
        ("hong kong", "hong kong"),
        ("hong1 kong3", "康抗"),
        ("man", "文"),
        ("bou6 man", "部man"),
        ("bookkeeper", "bookkeeper"),
        ("bou6 printers", "部printer"),  # the graph lacks the word
        ("hoeng1 gong3", "香港"),  # no word has that tone
        ("hoeng1 maau1 gong2", "香港"),  # or that syllable
        ("", ""),
    ],
)
def test_jyutping_as_people_type_it(cantonese, line, text):
    assert cantonese(line)[0].text == text


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("hao3 de5", "好的"),
        ("hǎo de", "好的"),
        ("hao de", "好得"),
        ("Nǐhǎo", "你好"),
        ("lv4 lü4 lu:4 lǜ lu4", "绿绿绿绿路"),
    ],
)
def test_pinyin_as_people_type_it(mandarin, line, text):
    assert mandarin(line)[0].text == text


def test_nbest_texts_are_distinct_and_confidences_are_their_probabilities(cantonese):
    found = cantonese("hoeng gong", 10)
    assert [hypothesis.text for hypothesis in found] == ["香港", "香講", "響港", "響講"]
    assert found[0].confidence == pytest.approx(1 / 1.1 / (1 + 10**-0.5), abs=1e-4)
    assert cantonese("hoeng gong")[0] == found[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hoeng1 zz9", "zz9 is neither Jyutping"),
        ("hoeng7", "hoeng7 is neither"),
        ("iphone 15", "15 is neither"),
        ("香港", "lmforge pronounce"),
        ("ze6 " * MAX_LINE_LENGTH, "longer than the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_syllable_is_refused_by_name(cantonese, line, message):
    with pytest.raises(UserError, match=message):
        cantonese(line)


def test_a_character_that_a_converter_left_is_passed_over_and_named(mandarin):
    with pytest.warns(UserWarning, match="兙"):
        assert mandarin("ni3 兙5 hao3")[0].text == "你好"
