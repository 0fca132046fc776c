"""Tuning the corrector for one recogniser."""

import json
import re

import pytest

from lmforge import api
from lmforge.builds.carry_over import carry_over_tuning
from lmforge.core.han import HAN
from lmforge.correction.confusions import count_confusions
from lmforge.correction.edits import Edit

PLACES = "旺角 沙田 中環 西貢 大埔 元朗 荃灣 觀塘 北角 柴灣 屯門 上水 東涌 佐敦 灣仔".split()
SAID = [
    frame.format(place)
    for place in PLACES
    for frame in ("我想去{}搵陳大文", "{}邊度搵到車位", "幫我搵{}嘅餐廳")
]
PAIRS = [(text, text.replace("搵", "穩")) for text in SAID]


@pytest.fixture(scope="module")
def tuned(folder):
    return api.tune_corrector(folder, PAIRS, "Acme/ASR v2")


def read_tuned(folder):
    return (folder / "tuning/correction/acme%2Fasr%20v2.json").read_text(encoding="utf-8")


def test_a_recognizers_habit_is_learned_and_measured_on_held_out_pairs(folder, corrector, tuned):
    assert tuned.is_kept
    assert tuned.error_rate == 0 < tuned.default_error_rate
    assert tuned.interval[1] < 0
    heard = "去太子穩醫生"
    assert corrector.correct(heard).text == heard
    assert api.Corrector.load(folder, "acme/asr V2").correct(heard).text == "去太子搵醫生"


def test_held_out_pairs_gain_nothing_from_mistakes_that_do_not_recur(folder):
    said = "甲乙丙丁戊己庚辛壬癸鼠牛虎兔龍蛇馬羊猴雞"
    heard = "紅橙黃綠青藍紫黑白灰春夏秋冬風雪雷電霧霜"
    pairs = [(f"我想去{a}度", f"我想去{b}度") for a, b in zip(said, heard, strict=True)]
    result = api.tune_corrector(folder, pairs * 3, "random")
    assert result.error_rate >= result.recognized_error_rate == 20


def test_a_mistake_is_learned_with_its_neighbors(folder):
    wrong = [(f"黃師傅喺{place}", f"王師傅喺{place}") for place in PLACES[:8]]
    right = [(text, text) for place in PLACES for text in (f"{place}王子餅店", f"{place}海鮮王")]
    api.tune_corrector(folder, wrong + right, "phrases")
    corrector = api.Corrector.load(folder, "phrases")
    assert corrector.correct("問王師傅去唔去王子餅店").text == "問黃師傅去唔去王子餅店"


def test_a_lost_character_is_learned():
    pairs = [(list(f"{place}嗰間"), list(f"{place}間")) for place in PLACES]
    assert set(count_confusions(pairs, lambda _: True).propose(list("粉嶺間"))) == {
        Edit(2, 2, ("嗰",))
    }


def test_the_tuned_file_holds_no_phrase_that_the_build_lacks(folder):
    secret = [(f"{verb}陳嶠靄", f"{verb}陳橋靄") for verb in "問叫請約見等"]
    api.tune_corrector(folder, PAIRS + secret, "Acme/secret")
    stored = (folder / "tuning/correction/acme%2Fsecret.json").read_text(encoding="utf-8")
    assert {text for text in re.findall(f"[{HAN}]+", stored) if "嶠" in text} == {"嶠"}
    assert set(stored).isdisjoint("陳靄大文")


def test_tuning_survives_a_rebuild(folder, tuned, tmp_path):
    carry_over_tuning(folder, tmp_path)
    assert read_tuned(tmp_path) == read_tuned(folder)


def test_the_command_reads_a_spreadsheets_file_and_says_that_it_helped(lmforge, folder, tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_bytes("".join(f"{a}\t{b}\t\r\n\r\n" for a, b in PAIRS).encode("utf-16"))
    assert "Tuning helped" in lmforge("tune", folder, path, "--recognizer", "mine").stdout
    assert (folder / "tuning/correction/mine.json").is_file()


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (["香港\t香江", "香港 香江"], "line 2: there is no tab"),
        (["香港\t香江"] * 5, "needs 20 pairs"),
        ([f"u{number}\t香港天氣" for number in range(30)], "hardly alike"),
        (["，\t，"] * 30, "hardly alike"),
        (["香" * 3000 + "\t香"] * 30, "pair 1 is over the limit"),
    ],
)
def test_unusable_pairs_are_refused(folder, tmp_path, lines, problem):
    (tmp_path / "pairs.tsv").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(api.InputError, match=problem):
        api.tune_corrector(folder, tmp_path / "pairs.tsv", "refused")
    assert not (folder / "tuning/correction/refused.json").exists()


def test_an_unknown_name_is_refused_with_the_known_ones(folder, tuned):
    with pytest.raises(api.UserError, match=r"not tuned for '\.\./x' \(it has .*acme/asr v2"):
        api.Corrector.load(folder, "../x")
    with pytest.raises(api.UserError, match="short name"):
        api.tune_corrector(folder, PAIRS, " ")


@pytest.mark.parametrize(
    ("change", "problem"),
    [({"format": 2}, "later lmforge"), ({"weights": {"name": "NaN"}}, "damaged")],
)
def test_a_damaged_or_later_file_is_refused(folder, tuned, change, problem):
    stored = json.loads(read_tuned(folder)) | change
    (folder / "tuning/correction/spoiled.json").write_text(json.dumps(stored))
    with pytest.raises(api.ArtifactError, match=problem):
        api.Corrector.load(folder, "spoiled")
