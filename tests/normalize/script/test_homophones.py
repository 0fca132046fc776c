import pytest

from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.normalize.blocklist import Blocklist
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.convert import convert


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("我地食左野", "我哋食咗嘢"),
        ("果個人係我既朋友", "嗰個人係我嘅朋友"),
        ("你岩唔岩", "你啱唔啱"),
        ("快d黎啦", "快啲嚟啦"),
        ("佢地住係沙田", "佢哋住喺沙田"),
        ("我係屋企等你", "我喺屋企等你"),
        ("佢哋係公司個會議室入面開會", "佢哋喺公司個會議室入面開會"),
        ("佢地买左咩", "佢哋買咗咩"),
        ("既然結果係咁，我地走左先", "既然結果係咁，我哋走咗先"),
        ("ko左佢", "ko咗佢"),
        ("利率係0既話", "利率係0嘅話"),
    ],
)
def test_homophones_are_restored_by_context(typed, meant):
    assert convert(typed, YUE_HK) == meant


@pytest.mark.parametrize(
    "text",
    [
        *"既左野果地岩黎係",
        *["左邊", "野豬", "果欄", "黎芷珊", "岩盤浴", "天與地", "巴黎", "佢係老師"],
        *["呢個地方有好多野豬", "我唔食生果", "問題既複雜又敏感", "我係香港人"],
    ],
)
def test_everyday_uses_stay(text):
    assert convert(text, YUE_HK) == text


def test_mandarin_has_no_stand_ins():
    assert convert("我地食左野", CMN_CN) == "我地食左野"


def test_an_exception_keeps_a_name_that_looks_like_cantonese():
    assert Normalizer(YUE_HK).spoken("去食左野") == "去食咗嘢"
    assert Normalizer(YUE_HK, (("食左野", "食左野"),)).spoken("去食左野") == "去食左野"


def test_a_blocked_term_is_blocked_in_either_spelling():
    assert Blocklist.of(["野"]).blocks(convert("我地食左野", YUE_HK))
    assert Blocklist.of(["賣嘢"]).blocks("賣野")
