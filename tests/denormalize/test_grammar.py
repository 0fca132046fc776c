"""The inverse grammars: listed cases, round trips through the normaliser, and awkward input."""

import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import opencc
import pytest

from lmforge import api
from lmforge.core.locale import CMN_CN, EN_US, LOCALES, YUE_HK
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.grammars.tables import read_list
from lmforge.normalize.normalizer import MAX_LENGTH, Normalizer

SCALES = {"萬": 10**4, "万": 10**4, "億": 10**8, "亿": 10**8, "million": 10**6, "billion": 10**9}
MONTHS = [row["en"] for row in read_list("months")]
LATE = re.compile("下晝|下午|晏晝|夜晚|晚上|中午|pm")

every_locale = pytest.mark.parametrize("locale", LOCALES, ids=lambda locale: locale.name)


def read_cases(locale):
    path = Path(__file__).parent / "cases" / f"{locale.language}.tsv"
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    return [(row[1], row[-1]) for row in rows]


@every_locale
def test_the_listed_cases(locale):
    cases = read_cases(locale)
    write = Denormalizer(locale).written
    assert [(spoken, write(spoken)) for spoken, _ in cases] == cases


@every_locale
def test_written_form_is_left_as_it_is(locale):
    write = Denormalizer(locale).written
    forms = [written for _, written in read_cases(locale)]
    assert list(map(write, forms)) == forms


def test_the_other_script_gives_the_same_in_that_script():
    simplify = opencc.OpenCC("t2s").convert
    cases = [(simplify(spoken), simplify(written)) for spoken, written in read_cases(YUE_HK)]
    write = Denormalizer(YUE_HK).written
    assert [(spoken, write(spoken)) for spoken, _ in cases] == cases


def parse_amount(text):
    """The value of a text's one amount, such as $1億2000萬, which must be all in figures."""
    assert not re.search("[零一二兩两三四五六七八九十廿卅百千]", text), text
    parts = re.findall(rf"([\d.]+) ?({'|'.join(SCALES)})?", text)
    assert parts, text
    assert all(scale for _, scale in parts[:-1]), text
    return sum(Decimal(figures) * SCALES.get(scale, 1) for figures, scale in parts)


def parse_date(text):
    english = re.fullmatch(r"on ([a-z]+) (\d+), (\d+)", text)
    if english:
        return int(english[3]), MONTHS.index(english[1]) + 1, int(english[2])
    return tuple(map(int, re.fullmatch(r"(\d+)年(\d+)月(\d+)[號号日]", text).groups()))


def parse_time(text):
    """The hour on the dial, the minutes, and whether it is after noon."""
    hour, mark, rest, unit = re.search(r"(\d+)([:點点]?)(\d*)(分?)", text).groups()
    minutes = int(rest or 0) * (5 if mark == "點" and not unit else 1)
    return int(hour) % 12, minutes, int(hour) > 12 or bool(LATE.search(text))


def make_number(rng, locale):
    digits = [rng.choice("0001223456789") for _ in range(rng.randint(1, 11))]
    value = str(rng.randint(1, 9)) + "".join(digits)
    if rng.random() < 0.3:
        value = f"{int(value[:4]):d}.{rng.randint(1, 999)}"
    return f"{Decimal(value):,}" + ("公里" if locale.uses_han else " km"), Decimal(value)


def make_price(rng, locale):
    whole = rng.choice([0, rng.randint(1, 30), rng.randint(1, 9999), rng.randint(1, 999) * 1000])
    cents = rng.choice([0, 50, rng.randint(1, 9) * 10, rng.randint(11, 99)]) if whole < 10**4 else 0
    value = Decimal(100 * whole + cents or 100) / 100
    return f"{'¥' if locale == CMN_CN else '$'}{value:,.{2 if cents else 0}f}", value


def make_date(rng, locale):
    year, month, day = rng.randint(1901, 2099), rng.randint(1, 12), rng.randint(1, 28)
    return f"{'' if locale.uses_han else 'on '}{year}-{month:02}-{day:02}", (year, month, day)


def make_time(rng, locale):
    minutes = rng.choice([0, 15, 30, 5 * rng.randint(1, 11), rng.randint(1, 59)])
    if locale.uses_han and rng.random() < 0.5:
        hour = rng.choice([*range(2, 12), *range(13, 24)])
        return f"{hour}:{minutes:02}", (hour % 12, minutes, hour > 12)
    hour, half = rng.randint(1, 12), rng.choice(["am", "pm"])
    opening = "" if locale.uses_han else "dinner at "
    return f"{opening}{hour}:{minutes:02}{half}", (hour % 12, minutes, half == "pm")


@every_locale
@pytest.mark.parametrize(
    ("make", "parse"),
    [
        (make_number, parse_amount),
        (make_price, parse_amount),
        (make_date, parse_date),
        (make_time, parse_time),
    ],
    ids=["number", "price", "date", "time"],
)
def test_every_reading_comes_back_with_its_value(locale, make, parse):
    rng = random.Random(19)
    normalizer = Normalizer(locale)
    write = Denormalizer(locale).written
    for _ in range(150):
        typed, value = make(rng, locale)
        for spoken, _ in normalizer.readings(typed, 8, keep_personal=True):
            if spoken not in ("一块", "三毛"):  # more often "together", and a writer
                assert parse(write(spoken)) == value, (typed, spoken, write(spoken))


def test_a_run_of_numerals_is_converted_whole_or_not_at_all():
    rng = random.Random(7)
    write = Denormalizer(YUE_HK).written
    converted = 0
    for _ in range(3000):
        run = "".join(rng.choices("零一二兩三五八九十十廿百千幾", k=rng.randint(1, 6)))
        if run.startswith(("一九", "二零")):  # after a year, another number may start
            continue
        spoken = f"有{run}{rng.choice(['蚊', '個人', '歲', '公里', '年', '嘅', ''])}"
        written = write(spoken)
        converted += written != spoken
        assert written == spoken or re.fullmatch(r"有\$?\d+(蚊|個人|歲|公里|年|嘅)?", written), (
            spoken
        )
    assert 300 < converted < 2000


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("Top Ten Movies, iPhone 十五！", "Top 10 Movies, iPhone 15！"),
        ("twenty-five, ten-year-old a.com/b/c", "25, ten-year-old a.com/b/c"),
        ("D S E放榜", "DSE放榜"),
        ("<|yue|>三十蚊😀 [二十] \\ 𠮶", "<|yue|>$30😀 [20] \\ 𠮶"),
        ("二十\t三十\0四十\n\ud800五十\udcff", "20\t30\x0040\n\ud80050\udcff"),
        ("A21 3萬五千 $12.8", "A21 3萬五千 $12.8"),
        ("", ""),
    ],
)
def test_other_text_passes_through(spoken, written):
    denormalizer = Denormalizer(YUE_HK)
    assert denormalizer.written(spoken) == written
    text, spans = denormalizer.align(spoken)
    assert (text, len(spans)) == (written, len(spoken))


@every_locale
def test_no_text_is_lost_whatever_stands_together(locale):
    rng = random.Random(3)
    pieces = [*"一二兩九十百萬零幾半點個蚊月第至分之a3 .-'", "二零二四", "星期", "一齊"]
    pieces += ["one", " one ", "twenty ", "hundred", " and ", "fourth", " dot ", "com", "d s "]
    denormalizer = Denormalizer(locale)
    for _ in range(1500):
        line = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        assert len(denormalizer.align(line).spans) == len(line), line


def test_threads_and_copies_agree():
    denormalize = api.TextDenormalizer()
    spoken, written = zip(*read_cases(YUE_HK), strict=True)
    with ThreadPoolExecutor(4) as pool:
        assert tuple(pool.map(denormalize, spoken)) == written
    assert tuple(pickle.loads(pickle.dumps(denormalize)).map(spoken)) == written


def test_a_line_over_the_limit_is_dropped():
    drops = api.Drops()
    lines = ["十二蚊" * 500, "一" * (MAX_LENGTH + 1)]
    assert api.TextDenormalizer().map(lines, drops) == ["$12" * 500, None]
    assert drops == {"too long": 1}


def test_additions_are_written_with_their_own_forms(tmp_path):
    (tmp_path / "units.tsv").write_text("written\ten\nmmhg\tmillimeters of mercury")
    (tmp_path / "currencies.tsv").write_text("written\ten\nr$\treais")
    (tmp_path / "names.tsv").write_text("written\ten\nleet5\tleets")
    (tmp_path / "before.tsv").write_text("brand\tkindle")
    spoken = "nine millimeters of mercury for five reais, kindle three leets"
    assert (
        api.denormalize_text(spoken, EN_US.name)
        == "9 mm of mercury for five reais, kindle three leets"
    )
    added = api.TextDenormalizer(EN_US.name, additions=tmp_path)
    assert added(spoken) == "9 mmhg for r$5, kindle 3 leet5"
