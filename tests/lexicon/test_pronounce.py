import json
import math
import random

import pytest

from lmforge.core.han import split_mixed_tokens
from lmforge.core.locale import CMN_CN, LOCALES, YUE_HK
from lmforge.lexicon.context import load_reader
from lmforge.lexicon.dictionary import WORD_PENALTY, Dictionary, Row
from lmforge.lexicon.lexicon import Entry
from lmforge.lexicon.pronounce import Pronouncer, pronounce
from lmforge.lexicon.words import pronounce_words


def said(text, locale=YUE_HK, added=()):
    return " ".join("-".join(units or "?") for _, units in pronounce(text, locale, added))


@pytest.mark.parametrize(
    ("locale", "text", "reading"),
    [
        (YUE_HK, "行去銀行", "haang4 heoi3 ngan4 hong4"),
        (YUE_HK, "銀行人員", "ngan4 hong4 jan4 jyun4"),
        (YUE_HK, "校長好長氣", "haau6 zoeng2 hou2 coeng4 hei3"),
        (YUE_HK, "银行", "ngan4 hong4"),
        (YUE_HK, "銀⾏", "ngan4 hong4"),
        (YUE_HK, "人々", "jan4 jan4"),
        (YUE_HK, "曾國輝曾任校長", "zang1 gwok3 fai1 cang4 jam6 haau6 zoeng2"),
        (YUE_HK, "搵區小姐", "wan2 au1 siu2 ze2"),
        (YUE_HK, "任達華", "jam4 daat6 waa4"),
        (YUE_HK, "我姓單", "ngo5 sing3 sin6"),
        (YUE_HK, "沙田區文化", "saa1 tin4 keoi1 man4 faa3"),
        (YUE_HK, "開咗兩次會", "hoi1 zo2 loeng5 ci3 wui2"),
        (YUE_HK, "佢地食左野", "keoi5 dei6 sik6 zo2 je5"),
        (YUE_HK, "我既書", "ngo5 ge3 syu1"),
        (YUE_HK, "厚被", "hau5 pei5"),
        (YUE_HK, "投資回報率", "tau4 zi1 wui4 bou3 leot2"),
        (YUE_HK, "十九", "sap6 gau2"),
        (YUE_HK, "坐低食返啖飯", "co5 dai1 sik6 faan1 daam6 faan6"),
        (CMN_CN, "落差", "luo4 cha1"),
        (CMN_CN, "单先生", "shan4 xian1 sheng1"),
        (CMN_CN, "重庆很重要", "chong2 qing4 hen3 zhong4 yao4"),
        (CMN_CN, "全长500米", "quan2 chang2 ? mi3"),
        (CMN_CN, "她轻轻地关上门", "ta1 qing1 qing1 de5 guan1 shang4 men2"),
        (CMN_CN, "銀行的绿色", "yin2 hang2 de5 lv4 se4"),
    ],
)
def test_word_and_context_choose_the_reading(locale, text, reading):
    assert said(text, locale) == reading


@pytest.mark.parametrize("locale", LOCALES)
def test_any_text_keeps_its_han_characters_in_order(locale):
    pieces = [*"行银銀既個d3 ，\0\t#é한\U0003fffd\uf900〇😀\u0301", "o既", "don't", "<s>"]
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices(pieces, k=draw.randint(0, 12)))
        items = [item for item, _ in pronounce(text, locale)]
        assert [i for i in items if i in "行银銀既個\uf900〇"] == [
            c for c in text if c in "行银銀既個\uf900〇"
        ]


def test_spoken_form_has_an_item_for_each_token():
    spoken = "部printer壞咗don't know m p three"
    assert [item for item, _ in pronounce(spoken, YUE_HK)] == split_mixed_tokens(spoken)


def test_users_entries_are_used_in_running_text():
    added = [
        Entry("啟德", ("kai2", "dak6")),
        Entry("行", ("hong2",)),
        Entry("k場", ("kei1", "coeng2")),
        Entry("kpop", ("kei1", "pop1")),
    ]
    assert said("去啟德", added=added) == "heoi3 kai2 dak6"
    assert said("行，銀行", added=added) == "hong2 ngan4 hong4"
    assert said("K場 KPop 場", added=added) == "kei1 coeng2 kei1-pop1 coeng4"
    assert said("去啟德") == "heoi3 kai2 dak1"


def test_the_command_writes_a_line_for_each_record(lmforge):
    done = lmforge("pronounce", stdin="銀行, 3.5 Bus!\n\n한국\n")
    assert done.stdout == "銀/ngan4 行/hong4 3.5 Bus/B-AH-S\n\n한국/?\n"
    assert "no reading for 1: 한국" in done.stderr


def test_the_command_takes_entries_a_phone_set_and_counts(lmforge, tmp_path):
    (tmp_path / "mine.tsv").write_text("银行\tyínxíng\n", encoding="utf-8")
    (tmp_path / "log.tsv").write_text("query\tn\n银行\t7\n", encoding="utf-8")
    options = "--locale cmn-CN --lexicon mine.tsv --phones initial-final --column query"
    done = lmforge("pronounce", "log.tsv", *options.split(), "--count-column", "n", cwd=tmp_path)
    assert done.stdout == "银/y-in2 行/x-ing2\t7\n"


def test_json_gives_the_alternatives(lmforge):
    item = json.loads(lmforge("pronounce", "--json", stdin="銀行\n").stdout)["items"][1]
    assert item["reading"] == ["hong4"]
    assert ["haang4"] in [entry["reading"] for entry in item["lexicon"]]


@pytest.mark.parametrize(
    ("name", "locale", "least"), [("jyutping", YUE_HK, 0.892), ("pinyin_test", CMN_CN, 0.95)]
)
def test_hard_characters_of_the_public_test_sets(data, name, locale, least):
    hits = []
    for row in (data / "gold" / f"{name}.tsv").read_text(encoding="utf-8").splitlines():
        text, accepted = row.replace("u:", "v").split("\t")
        position = len(pronounce(text.partition("▁")[0], locale))
        _, reading = pronounce(text.replace("▁", ""), locale)[position]
        hits.append(" ".join(reading or ()) in accepted.split("/"))
    assert sum(hits) / len(hits) >= least


def test_the_lexicon_reads_a_surname_in_a_name_and_alone():
    readings = pronounce_words(["任嘉欣", "單"], YUE_HK)
    assert next(iter(readings["任嘉欣"]))[0] == "jam4"
    assert ("sin6",) in readings["單"]


@pytest.mark.parametrize("locale", LOCALES)
def test_a_batch_is_read_as_its_texts_are_alone(locale):
    pieces = [*"行銀開完個會曾先生長好k場々 ，\n3", "bus", "ok", "\udc80"]
    draw = random.Random(1)
    texts = ["".join(draw.choices(pieces, k=draw.randint(0, 8))) for _ in range(300)]
    pronouncer = Pronouncer(locale, [Entry("k場", ("kei1", "coeng2"))])
    assert pronouncer.map(texts) == [pronouncer.items(text) for text in texts]
    assert pronouncer.map([]) == []


def test_the_likeliest_readings_lead_the_weighted_ones():
    reader = load_reader(YUE_HK)
    draw = random.Random(2)
    for _ in range(200):
        text = "".join(draw.choices("行銀開完個會曾先生長好為重卅，", k=draw.randint(0, 8)))
        leading = [unit for _, readings in reader.read(text) for unit in next(iter(readings), ())]
        assert [unit for sound in reader.read_likeliest(text) for unit in sound or ()] == leading


def test_segmentation_is_the_cheapest_of_all():
    draw = random.Random(3)
    words = {"".join(draw.choices("甲乙丙", k=draw.randint(1, 4))) for _ in range(20)}
    counts = {word: draw.randint(1, 1000) for word in sorted(words)}
    dictionary = Dictionary.of(Row(word, count, "", "") for word, count in counts.items())

    def cost(word):
        return math.log(dictionary.total / counts.get(word, 1)) + WORD_PENALTY

    def cheapest(text):
        ends = [end for end in range(1, len(text) + 1) if end == 1 or text[:end] in counts]
        return min((cost(text[:end]) + cheapest(text[end:]) for end in ends), default=0)

    for _ in range(100):
        text = "".join(draw.choices("甲乙丙丁", k=draw.randint(0, 9)))
        found = dictionary.segment(text)
        assert "".join(found) == text
        assert sum(map(cost, found)) == pytest.approx(cheapest(text))
        assert dictionary.compute_cost(text) == pytest.approx(cheapest(text))
