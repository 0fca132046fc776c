import pytest

from lmforge import api
from tests.asr.building import built

QUERIES = [
    *("香港天氣", "香港天氣預報", "九龍巴士路線", "銅鑼灣餐廳", "去銅鑼灣點行", "天文台暴雨警告"),
    *("starbucks menu", "附近有冇starbucks", "我想去旺角食飯", "我想去沙田睇戲", "聽日天氣點樣"),
    *("黃師傅跌打", "王師傅麵家"),
]
NAMES = [
    "青荃橋",
    "啟德體育園",
    "沐虹街",
    "睦鄰街",
    "沐寧街",
    "OpenRice",
    "Decathlon",
    "柏豐28",
    "燊記茶餐廳",
]


def make_build(folder, extra=""):
    (folder / "log.txt").write_text("\n".join(QUERIES * 20), encoding="utf-8")
    (folder / "names.txt").write_text("\n".join(NAMES), encoding="utf-8")
    sources = '[sources.log]\npath = "log.txt"\n[sources.names]\nnames = "names.txt"\n'
    return built(folder, sources + extra)


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("correction"))


@pytest.fixture(scope="package")
def corrector(folder):
    return api.Corrector.load(folder)
