"""What the corrector changes, and what it leaves."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from lmforge import api
from lmforge.core.han import is_han
from lmforge.core.locale import YUE_HK
from lmforge.correction.clauses import MAX_CLAUSE_WORDS, convert_script, split_clauses
from lmforge.correction.model import CorrectionModel, arrange_weights
from tests.asr.building import built
from tests.correction.conftest import make_build

CORRECTED = {
    "清泉橋": "青荃橋",
    "我想去啟得體育元": "我想去啟德體育園",
    "我想去启得体育园。": "我想去啟德體育園。",
    "啟德體園": "啟德體育園",
    "新記茶餐廳": "燊記茶餐廳",
    "去銅羅灣點行": "去銅鑼灣點行",
    "<|yue|>清泉橋！$12.50，iPhone 15 😔 清泉橋": "<|yue|>青荃橋！$12.50，iPhone 15 😔 青荃橋",
    "柏峰28": "柏豐28",
    "啟 得 體 育 園": "啟 德 體 育 園",
    "附近有冇 Star Bucks?": "附近有冇 Starbucks?",
    "open rise": "OpenRice",
    "decathalon": "Decathlon",
}


@pytest.mark.parametrize(("heard", "wanted"), CORRECTED.items())
def test_names_and_queries_are_corrected_by_sound(corrector, heard, wanted):
    assert corrector.correct(heard).text == wanted


@pytest.mark.parametrize(
    "text",
    [
        *("", "  ", "？！", "맛집 추천", "睦鄰街", "沐寧街", "幫我將冷氣調到22度", "她喺屋企裡面"),
        *("我俾左D錢佢", "The sun will rise at 6:30 AM.", "open-rise.com", "help@openrise.hk"),
        *("ＭＴＲ　站", "x" * 500, "\ud800 𠮷野家"),
    ],
)
def test_other_text_stays_exactly_as_it_was(corrector, text):
    assert corrector.correct(text) == api.Correction(text, ())


def test_a_change_names_its_place_and_its_name(corrector):
    found = corrector.correct("啟德體園。清泉橋")
    assert [(c.start, c.end, c.heard, c.corrected, c.name) for c in found.changes] == [
        (3, 4, "", "育", "啟德體育園"),
        (6, 8, "清泉", "青荃", "青荃橋"),
    ]
    assert all(0.3 < change.confidence <= 1 for change in found.changes)


def test_undoing_the_changes_gives_the_line_back_with_every_digit_and_mark(corrector):
    rng = random.Random(0)
    pieces = [*CORRECTED, *"，。 \t-12A%", "3.5", "MTR", "体", "don't", "[noise]"]
    changed = 0
    for _ in range(150):
        line = "".join(rng.choices(pieces, k=rng.randrange(1, 6)))
        found = corrector.correct(line)
        text = found.text
        for change in reversed(found.changes):
            assert text[change.start : change.end] == change.corrected != change.heard
            text = text[: change.start] + change.heard + text[change.end :]
            changed += 1
        assert text == convert_script(line, YUE_HK)
        marks = [[c for c in t if not (c.isalpha() or c in " '")] for t in (line, found.text)]
        assert marks[0] == marks[1]
    assert changed > 50


def test_a_long_line_is_searched_in_short_clauses_that_hold_all_of_it(corrector):
    line = "我想去啟得體育園，" * 60
    clauses = split_clauses(line, corrector.finder.normalizer)
    assert max(map(len, clauses)) <= MAX_CLAUSE_WORDS
    assert [word.text for clause in clauses for word in clause] == list(filter(is_han, line))
    assert corrector.correct(line).text == line.replace("得", "德")


def test_an_nbest_list_offers_what_no_sound_suggests_to_a_model_that_trusts_it(corrector):
    weights = arrange_weights({"chinese": -5, "alternative_share": 15})
    trusting = corrector.with_model(CorrectionModel(weights))
    heard = "你好。暴雨警鐘"
    assert trusting.correct(heard).text == heard
    nbest = [heard, "你好暴雨警告", "您好，暴雨警告。", "你好暴風警鐘"]
    assert trusting.correct(nbest).text == "你好。暴雨警告"
    assert corrector.correct(["幫我開冷氣", "幫我開暖氣"]).text == "幫我開冷氣"
    assert corrector.correct([]).text == ""


def test_threads_may_share_a_corrector(corrector):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(corrector.correct, list(CORRECTED) * 10))
    assert [each.text for each in found] == list(CORRECTED.values()) * 10


def test_a_build_of_words_with_no_second_pass_corrects_too(tmp_path):
    folder = make_build(tmp_path, '[model]\nunits = "word"\n[rescoring]\nunits = []\n')
    assert api.Corrector.load(folder).correct("我想去啟得體育園").text == "我想去啟德體育園"


def test_mandarin_is_corrected_in_simplified_script_with_no_list_of_names(tmp_path):
    queries = ["北京天气预报", "上海地铁线路图", "附近的加油站"]
    (tmp_path / "log.txt").write_text("\n".join(queries * 20), encoding="utf-8")
    recipe = 'locale = "cmn-CN"\n[sources.log]\npath = "log.txt"\n[rescoring]\nunits = []\n'
    corrector = api.Corrector.load(built(tmp_path, recipe))
    assert corrector.correct("上海地鐵現路圖").text == "上海地铁线路图"


def test_the_command_writes_a_line_for_each_line(lmforge, folder):
    done = lmforge("correct", folder, "--json", stdin="清泉橋\n\nnull\n \n")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["text"] for each in found] == ["青荃橋", "", "null", " "]
    assert found[0]["changes"][0].keys() >= {"heard", "corrected", "confidence"}


def test_ids_are_kept_and_nbest_lists_give_one_text(folder, tmp_path):
    path = tmp_path / "heard.tsv"
    path.write_text("清泉桥 1\t清泉橋\t清泉條\nu2 清泉橋\nu3\n\n", encoding="utf-8")
    found = list(api.correct(folder, path, ids=True, nbest=True))
    assert [each.text for each in found] == ["清泉桥 1\t青荃橋", "u2 青荃橋", "u3", ""]
    assert found[1].changes[0].start == 3
    with pytest.raises(api.UserError, match="whole lines"):
        api.correct(folder, path, ids=True, options=api.ReadOptions(column=2))
