"""All the numbers and addresses here are made up."""

import pytest

from lmforge.core.drops import Dropped
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.normalize.normalizer import Normalizer

YUE = Normalizer(YUE_HK)
CMN = Normalizer(CMN_CN)

PERSONAL = {
    "e-mail address": [
        "chan.taiman@example.com 登入",
        "搵ＣＨＡＮ＠ｅｘａｍｐｌｅ．ｃｏｍ",
        "chan @ example.com",
        "chan(at)example.com",
        "chan@gmail",
        "12345@qq。com",
        "example.com/?to=chan%40example.org",
        "chan\u200b@example.com",
        "chantaiman at gmail.com",
        "chantaiman AT gmail dot com",
        "peter at example.com.hk",
        "peter [at] example [dot] org",
        "peter+at+hotmail",
        "zhangsan艾特qq点com",
        "zhangsan#163.com",
        "chan%2540example.org",
    ],
    "mobile number": [
        "陳生 9123 0000",
        "61230000",
        "5123-0001 張生",
        "whatsapp91230000",
        "1.91230000",
        "91230000元朗",
        "91 23 00 01",
        "+852 9123 0000",
        "(852)91230000",
        "85291230000",
        "0852-91230000",
        "2023-91230000",
        "９１２３００００",
        "九一二三零零零零",
        "wa.me/91230000",
        "example.com/?phone=91230000",
        "13800138000",
        "+86 138-0013-8000",
        "0912-345-678",
        "+44 7700 900123",
        "電話 9123+4567",
        "9123/4567",
        "9123😋4567",
        "9123、4567",
        "9 1 2 3 4 5 6 7",
        "912 345 67",
        "九一二三 四五六七",
        "九一二三4567",
        "玖壹貳叁肆伍陸柒",
        "⑨①②③④⑤⑥⑦",
        "91234567一齊",
        "nine one two three four five six seven",
        "幺三八 零零幺三 八零零零",
        "138_0013_8000",
        "9123%204567",
    ],
    "identity card number": [
        "A123456(3) 查詢",
        "a123456（3）",
        "身份證AB987654(A)",
        "A1234563",
        "11010519491231002X",
        "1234567(8)",
        "A 1 2 3 4 5 6 (7)",
        "A一二三四五六(三)",
        "A一二三四五六（七）",
        "a one two three four five six three",
        "110105 1949 1231 002X",
    ],
    "payment card number": [
        "4111 1111 1111 1111 信用卡",
        "4111-1111-1111-1111",
        "卡號5555555555554444",
        "3782 822463 10005",
        "12 4111 1111 1111 1111 123",
        "4111 1111 1111 1111 12/29",
        "4111/1111/1111/1111",
        "4111，1111，1111，1111",
        "四一一一 一一一一 一一一一 一一一一",
    ],
    "passport or account number": [
        "護照 K12345678",
        "护照号码是E12345678",
        "passport no. H1234567",
        "K12345678 護照",
        "回鄉證號碼：H12345678",
        "身份證 A123456",
        "戶口 012-345-1-234567-8",
        "account number 123456789",
        "账号 一二三四五六七八九",
        "滙豐 123-456789-001",
    ],
    "home address": [
        "太古城 海棠閣 18樓B室 陳大文收",
        "太古城海棠閣十八樓B室",
        "美孚新邨 18/F B室",
        "彩虹邨金碧樓1203室",
        "沙田第一城 3座18B",
        "Flat B, 18/F, Begonia Mansion",
        "Room 1203, Kam Pik House",
        "阳光小区3号楼2单元502",
        "12 Example Ave Apt 4B",
    ],
}


@pytest.mark.parametrize(
    ("kind", "line"), [(kind, line) for kind, lines in PERSONAL.items() for line in lines]
)
def test_personal_data_is_dropped_under_its_kind(kind, line):
    for normalizer in (YUE, CMN):
        assert normalizer.spoken(line) == Dropped(kind)
        written = normalizer.written(line)
        assert (normalizer.screen(written) or normalizer.readings(written, 3)) == Dropped(kind)


def test_a_transcript_can_be_read_out_with_its_personal_data():
    assert YUE.readings("9123 4567") == Dropped("mobile number")
    assert YUE.readings("9123 4567", keep_personal=True)[0].text == "九一二三四五六七"


@pytest.mark.parametrize(
    "line",
    [
        "2345 6789",
        "+852 2345 6789",
        "010-62345678",
        "月薪5000-8000",
        "$91234567",
        "91234567元",
        "50000000",
        "2021 2022 2023 2024",
        "ISBN 9780306406157",
        "example.com/deal?sid=83920174",
        "A1234567",
        "food@旺角",
        "jobs at amazon.com",
        "ISO9001:2015",
        "一二三四五六七",
        "六合彩 5 12 23 34 45 46",
        "護照 2024 2025",
        "戶口 100000 利息",
        "2樓 B室",
        "12/F 中環中心",
        "旺角中心 3樓 12號舖",
        "尖沙咀中心 2樓 201號舖",
        "阳光小区 3层 2室1厅",
        "flat 27 inch tv",
    ],
)
def test_landlines_amounts_places_and_serial_numbers_are_kept(line):
    assert isinstance(YUE.spoken(line), str)
    assert isinstance(CMN.spoken(line), str)


@pytest.mark.parametrize("other", ["天氣", "two\nlines"])
def test_a_large_batch_is_screened_as_its_lines_are(other):
    lines = [other, *(line for lines in PERSONAL.values() for line in lines)]
    assert YUE.spoken_each(["天氣"] * 2000 + lines)[2000:] == list(map(YUE.spoken, lines))
    assert YUE.screen_each(["天氣"] * 2000 + lines)[2000:] == list(map(YUE.screen, lines))
