import pickle

import pytest

from lmforge import api
from lmforge.builds.text_processor import format_normalizer, parse_normalizer
from lmforge.core.errors import InputError
from lmforge.core.locale import YUE_HK
from lmforge.normalize.additions import read_additions
from lmforge.pipeline.prepare import prepare

FILES = {
    "units.tsv": "written\tyue\ten\ten_one\nnit nits\t尼特\tnits\tnit\nkg\t千克\nkΩ\t千歐\n",
    "currencies.csv": '\ufeffWritten,yue\r\n₫ VND,"越南盾|盾"\r\n',
    "names.tsv": "# Ours.\nwritten\tyue\ten\nQ11\tq eleven\n大M\t麦记\tbig m\n",
    "capitals.tsv": "spelled\tsim\nword\tHKTV\n",
    "after.tsv": "label\twords\nclassifier\t捻、壶\n",
    "topics.tsv": "route\t邨巴\n",
}
CASES = {
    "500nits 屏幕": "五百尼特屏幕",
    "500nits": "五百尼特",
    "about 1 nits brighter": "about one nit brighter",
    "$2/nit": "兩蚊每尼特",
    "10kΩ": "十千歐",
    "2kg": "兩千克",
    "₫500": "五百越南盾",
    "500 vnd": "五百越南盾",
    "q11商場": "q eleven商場",
    "去大m食": "去麥記食",
    "sim卡": "s i m卡",
    "HKTV": "hktv",
    "122捻": "一百二十二捻",
    "邨巴時間 350": "邨巴時間三五零",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    return api.normalizer(additions=write(tmp_path_factory.mktemp("additions"), FILES))


@pytest.mark.parametrize(("written", "spoken"), CASES.items())
def test_an_addition_changes_only_its_own_normalizer(extended, written, spoken):
    assert extended.spoken(written) == spoken
    assert api.normalize_text(written) != spoken


@pytest.mark.parametrize(
    "written", ["a 2 kg bag", "simple", "aq11", "q110", "3km", "$20", "5 nitro"]
)
def test_other_text_is_read_as_before(extended, written):
    assert extended.spoken(written) == api.normalize_text(written)


def test_additions_travel_and_are_stored_as_values(extended):
    assert pickle.loads(pickle.dumps(extended)) == extended
    stored = parse_normalizer(format_normalizer(extended))
    assert stored.spoken("₫500") == "五百越南盾"


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, "this folder has no files"),
        ({"unit.tsv": "x"}, "may hold only units.tsv"),
        ({"units.tsv": "", "units.csv": ""}, "keep one of the two"),
        ({"units.tsv": "written\tcmn\nnit\t尼特\n"}, "no column `yue`"),
        ({"units.tsv": "written\tyue\nnit\t2尼特\n"}, "line 2.*no digits"),
        ({"units.tsv": "written\tyue\nnit\t尼特\nNIT\t尼\n"}, "line 3.*earlier row"),
        ({"names.tsv": "written\tyue\n麥記\t老麥\n"}, "a Latin letter or a digit"),
        ({"after.tsv": "clasifier\t盅\n"}, "no label 'clasifier'"),
        ({"before.tsv": "route\t一二三四五\n"}, "1 to 4 Han"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, files, problem):
    with pytest.raises(InputError, match=problem):
        read_additions(write(tmp_path, files), YUE_HK)


def test_a_changed_list_makes_the_stage_again(stages, recipe):
    for label, spoken in (("spelled", "s i m卡"), ("word", "sim卡")):
        files = {"log.txt": "SIM卡\n", "ours/capitals.tsv": f"{label}\tsim\n"}
        sources = {"log": {"path": "log.txt", "public": True}}
        corpus = prepare(stages, recipe(files, sources=sources, text={"additions": "ours"}))
        assert corpus.sources["log"].stage.data.collect()["text"].to_pylist() == [spoken]


def test_added_rules_come_before_the_shipped_ones(tmp_path):
    rules = "lmforge rules 2\n[rules]\nreplace 充电宝 with 尿袋\nkeep 沒有\n"
    translator = api.TextTranslator(additions=write(tmp_path, {"translation.rules": rules}))
    assert translator("他沒有充電寶") == "佢沒有尿袋"
    assert pickle.loads(pickle.dumps(translator))("我的充電寶") == "我嘅尿袋"
    assert "冇" in api.translate_text("他沒有充電寶")


def test_a_bad_added_rule_is_refused_with_its_line(tmp_path):
    rules = "lmforge rules 2\n[rules]\nkeep 沒有 before <unheard>\n"
    with pytest.raises(InputError, match=r"translation\.rules, line 3"):
        api.TextTranslator(additions=write(tmp_path, {"translation.rules": rules}))
