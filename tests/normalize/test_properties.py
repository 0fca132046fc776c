"""Seeded property tests of the normaliser."""

import gzip
import operator
import random
import re
import sys

import pytest

from lmforge.core.drops import Dropped
from lmforge.core.han import HAN
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.convert import convert
from lmforge.normalize.spans import Span

NORMALIZERS = [Normalizer(YUE_HK), Normalizer(CMN_CN)]
YUE = NORMALIZERS[0]
WORD = "[a-z]+(?:'[a-z]+)?"
SPOKEN_FORM = re.compile(rf"(?:[{HAN}]|{WORD}(?: {WORD})*(?![a-z]))+")
PIECES = [
    *"0123456789" * 3,
    *" .,-/:+~" * 4,
    *"$¥€%&#@=×*()[]{}<>\\'\"^°²½①Ⅳ₂㎡\0\t\u200b😋ßİı",
    *"年月日點個第折號蚊萬至度",
    *["00", "000", "2024", "12", "kg", "pm", "F", "x", "II", "HK$", "k", "s", "th", "vs", "No."],
    *["www.", ".com", "http://", "site:", "iPhone ", "top ", "the ", "DSE", "巴士", "股價", "A"],
]


def random_line(rng):
    if rng.random() < 0.1:
        return "".join(chr(rng.randrange(0x3400)) for _ in range(rng.randint(1, 3)))
    return "".join(rng.choices(PIECES, k=rng.randint(1, 12)))


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=["yue", "cmn"])
def test_any_line_is_dropped_or_comes_out_in_spoken_form(normalizer):
    rng = random.Random(0)
    lines = normalizer.written_each([random_line(rng) for _ in range(5000)])
    for written, usual in zip(lines, normalizer.verbalize_each(lines), strict=True):
        readings = normalizer.screen(written) or normalizer.readings(written, 3)
        if not isinstance(readings, Dropped):
            assert readings[0].text == usual, written
            assert all(SPOKEN_FORM.fullmatch(reading.text) for reading in readings), written
            assert sum(reading.weight for reading in readings) == pytest.approx(1), written


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=["yue", "cmn"])
def test_no_number_goes_unsaid_and_all_are_said_in_the_locales_script(normalizer):
    rng = random.Random(1)
    for line in (random_line(rng) for _ in range(3000)):
        written = normalizer.written(line)
        spans = normalizer.spans(written)
        assert re.findall("[0-9]", "".join(s.text for s in spans)) == re.findall("[0-9]", written)
        for span in spans:
            if span.semiotic_class != "silent" and re.search("[0-9]", span.text):
                for _, said in normalizer.say(span):
                    assert said, line
                    assert (
                        span.semiotic_class == "url" or convert(said, normalizer.locale) == said
                    ), line


def integers():
    rng = random.Random(2)
    yield from range(130)
    yield 10**12
    for _ in range(700):  # zeros, ones and twos are where the rules are
        yield int("".join(rng.choices("00001122" + "3456789", k=rng.randint(3, 12))))


def chinese_value(text):
    """A strict reader: 一百二 would be 120 and 一百零二 is 102, so a lost 零 shows."""
    text = text.translate(str.maketrans({"兩": "二", "两": "二", "万": "萬", "亿": "億"}))
    text = re.sub("^十", "一十", text.replace("廿", "二十").replace("卅", "三十"))

    def value(part):
        for name, power in (("億", 10**8), ("萬", 10**4), ("千", 1000), ("百", 100), ("十", 10)):
            if name in part:
                high, low = part.split(name)
                rest = value(low.removeprefix("零")) if low else 0
                assert low.startswith("零") == (0 < rest < power // 10), text
                return value(high) * power + rest
        assert len(part) == 1, text
        return "零一二三四五六七八九".index(part)

    return value(text)


def english_value(text):
    small = "zero one two three four five six seven eight nine ten eleven twelve thirteen"
    small += " fourteen fifteen sixteen seventeen eighteen nineteen"
    tens = "twenty thirty forty fifty sixty seventy eighty ninety"
    values = {word: n for n, word in enumerate(small.split())} | {"and": 0}
    values |= {word: 10 * n for n, word in enumerate(tens.split(), 2)}
    scales = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
    total = group = 0
    for word in text.split():
        if word in scales:
            total, group = total + group * scales[word], 0
        else:
            group = group * 100 if word == "hundred" else group + values[word]
    return total + group


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=["yue", "cmn"])
def test_every_reading_of_a_counted_integer_means_that_integer(normalizer):
    for n in integers():
        for reading in normalizer.readings(f"{n}人", 20):
            assert chinese_value(reading.text.removesuffix("人")) == n


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=["yue", "cmn"])
def test_every_reading_of_a_bare_integer_is_its_value_or_its_digits(normalizer):
    as_digits = str.maketrans("零一幺二三四五六七八九", "01123456789")
    for n in integers():
        if [span.semiotic_class for span in normalizer.spans(str(n))] != ["date"]:
            for text, _ in normalizer.readings(str(n), 20, keep_personal=True):
                assert text.translate(as_digits) == str(n) or chinese_value(text) == n


def test_every_english_reading_of_an_integer_means_that_integer():
    for n in integers():
        assert {english_value(text) for _, text in YUE.say(Span("cardinal", f"{n:,}", "en"))} == {n}


def test_neither_line_order_nor_batching_changes_a_result():
    rng = random.Random(3)
    lines = [random_line(rng) for _ in range(500)]
    forwards, backwards = Normalizer(YUE_HK), Normalizer(YUE_HK)
    assert forwards.spoken_each(lines) == [*map(backwards.spoken, reversed(lines))][::-1]


@pytest.mark.parametrize("unit", ["1 ", "a.", "2個", "1-", "A", "$1+", "a@", "II ", "1/", "www."])
def test_work_is_linear_in_the_length_of_a_line(unit):
    def calls(repeats):
        events = []
        normalizer = Normalizer(YUE_HK)
        normalizer.spoken(unit * 100)
        sys.setprofile(lambda *_: events.append(None))
        normalizer.readings(unit * repeats, 3)
        sys.setprofile(None)
        return len(events)

    assert calls(800) < 4.5 * calls(200)


def test_normalising_again_changes_almost_no_real_query(data):
    lines = []
    for name in ("sogou_counts.tsv", "shopping.txt", "video.txt", "english.txt"):
        with gzip.open(data / "queries" / f"{name}.gz", "rt", encoding="utf-8") as file:
            lines += random.Random(4).sample([row.split("\t")[0] for row in file], 5000)
    spoken = [text for text in YUE.spoken_each(lines) if not isinstance(text, Dropped)]
    assert sum(map(operator.ne, YUE.spoken_each(spoken), spoken)) < 0.001 * len(spoken)


@pytest.mark.parametrize("locale", [YUE_HK, CMN_CN])
def test_the_short_cuts_change_no_result(locale, monkeypatch):
    draw = random.Random(0)
    pieces = [*"0123456789", "12", "2024", *"個萬万百蚊元樓号年月日米第至发系左既室一二", *" -/.$A"]
    lines = ["".join(draw.choices(pieces, k=draw.randint(1, 6))) for _ in range(1500)]
    with_short_cuts = Normalizer(locale).spoken_each(lines)
    monkeypatch.setattr("lmforge.normalize.classify._PLAIN_NUMBER", re.compile("(?!)"))
    monkeypatch.setattr("lmforge.normalize.normalizer._NOT_PLAIN_HAN", re.compile(""))
    monkeypatch.setattr("lmforge.normalize.clean._MAY_CHANGE", re.compile(""))
    monkeypatch.setattr("lmforge.normalize.verbalize._MAX_SHORT_LENGTH", 0)
    assert Normalizer(locale).spoken_each(lines) == with_short_cuts
