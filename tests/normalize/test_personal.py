"""All the numbers and addresses here are made up."""

import pytest

from lmforge.core.drops import Dropped
from lmforge.core.locale import YUE_HK
from lmforge.normalize.normalizer import Normalizer

YUE = Normalizer(YUE_HK)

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
    ],
    "identity card number": [
        "A123456(3) 查詢",
        "a123456（3）",
        "身份證AB987654(A)",
        "A1234563",
        "11010519491231002X",
        "1234567(8)",
    ],
    "payment card number": [
        "4111 1111 1111 1111 信用卡",
        "4111-1111-1111-1111",
        "卡號5555555555554444",
        "3782 822463 10005",
        "12 4111 1111 1111 1111 123",
        "4111 1111 1111 1111 12/29",
    ],
}


@pytest.mark.parametrize(
    ("kind", "line"), [(kind, line) for kind, lines in PERSONAL.items() for line in lines]
)
def test_personal_data_is_dropped_under_its_kind(kind, line):
    assert YUE.spoken(line) == Dropped(kind)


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
    ],
)
def test_landlines_amounts_and_serial_numbers_are_kept(line):
    assert isinstance(YUE.spoken(line), str)
