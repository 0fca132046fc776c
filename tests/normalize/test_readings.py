"""Lines and how they are said."""

import pickle
import re
from pathlib import Path

import pytest

from lmforge.core.drops import Dropped
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.normalize.normalizer import MAX_LENGTH, Normalizer

YUE, CMN = Normalizer(YUE_HK), Normalizer(CMN_CN)


def cases():
    for name, normalizer in (("yue", YUE), ("cmn", CMN), ("en", YUE)):
        lines = (Path(__file__).parent / "cases" / f"{name}.tsv").read_text("utf-8").splitlines()
        for number, line in enumerate(lines[1:], 2):
            kind, written, spoken = line.split("\t")
            yield pytest.param(normalizer, written, spoken, id=f"{name}:{number}-{kind}")


def texts(normalizer, line, n=20):
    return [reading.text for reading in normalizer.readings(normalizer.written(line), n)]


@pytest.mark.parametrize(("normalizer", "written", "spoken"), list(cases()))
def test_the_usual_reading_wins_without_a_tie(normalizer, written, spoken):
    best, *others = normalizer.readings(normalizer.written(written), 2)
    assert best.text == spoken
    assert best.text == normalizer.spoken(written)
    assert all(other.weight < best.weight for other in others)


@pytest.mark.parametrize(("name", "normalizer", "share"), [("yue", YUE, 0.92), ("cmn", CMN, 0.9)])
def test_the_public_cases_are_read_acceptably(data, name, normalizer, share):
    def is_accepted(row):
        _, written, accepted = row.split("\t")
        spoken = normalizer.spoken(written)
        spoken = "" if isinstance(spoken, Dropped) else spoken
        return re.fullmatch(accepted, spoken.replace("廿", "二十")) is not None

    rows = (data.parent / "cases" / f"spoken_{name}.tsv").read_text("utf-8").splitlines()
    assert sum(map(is_accepted, rows)) >= share * len(rows)


@pytest.mark.parametrize(
    ("normalizer", "line", "expected"),
    [
        (YUE, "25歲", ["二十五歲", "廿五歲"]),
        (YUE, "iPhone 15", ["iphone十五", "iphone fifteen"]),
        (YUE, "2:15", ["兩點十五分", "兩點三", "兩點三個字"]),
        (YUE, "5%", ["百分之五", "五個percent", "五percent"]),
        (CMN, "拨打110", ["拨打幺幺零", "拨打一一零"]),
        (CMN, "天气", ["天气"]),
    ],
)
def test_alternatives_come_in_order_of_use(normalizer, line, expected):
    assert texts(normalizer, line) == expected


def test_fewer_readings_are_the_best_of_more_and_weights_sum_to_one():
    line = "25歲 iPhone 15 2:15 $200 3kg 1-5月"
    every = YUE.readings(line, 100)
    for n in (1, 2, 3, 7, 20):
        some = YUE.readings(line, n)
        assert len({reading.text for reading in some}) == n
        assert sum(reading.weight for reading in some) == pytest.approx(1)
        odds = [reading.weight / every[0].weight for reading in every[:n]]
        assert [reading.weight / some[0].weight for reading in some] == pytest.approx(odds)


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("10²", {"十嘅二次方", "十的二次方", "十嘅平方", "十的平方"}),
        ("3½", {"三又二分之一", "三又二分一"}),
        ("①②", {"一二"}),
        ("0708", {"零七零八"}),
        ("1️⃣2️⃣", {"一二"}),
        ("5㎡2", {"五平方米二"}),
        ("1\u200b000蚊", {"一千蚊"}),
    ],
)
def test_no_reading_changes_the_number(line, allowed):
    assert set(texts(YUE, line)) == allowed


@pytest.mark.parametrize(
    "noise", ["<s>", "</s>", "<unk>", "#0", "[", "]", "\\", "\0", "{0}", "\ud800"]
)
def test_reserved_symbols_never_come_through(noise):
    assert re.fullmatch("天氣零?預報", YUE.spoken(f"天氣{noise}預報"))


@pytest.mark.parametrize("line", ["맛집 추천", "ワンピース 968", "食べ物", "Привет 你好", "ต้มยำ"])
def test_other_languages_are_dropped(line):
    assert YUE.spoken(line) == Dropped("other language")


def test_a_face_is_not_another_language():
    assert YUE.spoken("好攰 (ﾟДﾟ) (´・ω・`)") == "好攰"


def test_a_line_with_no_speech_is_dropped():
    assert YUE.spoken("！！ 😋 site:example.com") == Dropped("nothing to say")


def test_a_line_past_the_limit_is_dropped():
    assert YUE.spoken("天" * MAX_LENGTH) == "天" * MAX_LENGTH
    assert YUE.spoken("天" * (MAX_LENGTH + 1)) == Dropped("too long")


class TestExceptions:
    normalizer = Normalizer(
        YUE_HK,
        exceptions=(
            ("HSBC", "滙豐"),
            ("hsbc", "HSBC"),
            ("7-11", "7仔"),
            ("发哥", "周潤發"),
            ("3HK", "three hong kong"),
            ("ワンピース", "海賊王"),
            ("a.*[", "regex"),
        ),
    )

    @pytest.mark.parametrize(
        ("line", "spoken"),
        [
            ("去7-11買", "去七仔買"),
            ("發哥 2套戲", "周潤發兩套戲"),
            ("３ｈｋ 月費", "three hong kong月費"),
            ("ワンピース 結局", "海賊王結局"),
            ("a.*[", "regex"),
        ],
    )
    def test_both_sides_may_be_typed_as_people_write(self, line, spoken):
        assert self.normalizer.spoken(line) == spoken

    @pytest.mark.parametrize("line", ["17-11", "7-110", "hsbcnet", "13hk"])
    def test_they_never_match_inside_a_word_or_number(self, line):
        assert self.normalizer.spoken(line) == YUE.spoken(line)

    def test_a_repeated_form_has_several_readings(self):
        assert texts(self.normalizer, "Hsbc") == [YUE.spoken("滙豐"), "h s b c"]

    def test_a_used_normalizer_still_pickles_small(self):
        spoken = self.normalizer.spoken("7-11 $20")
        pickled = pickle.dumps(self.normalizer)
        assert len(pickled) < 1000
        assert pickle.loads(pickled).spoken("7-11 $20") == spoken
