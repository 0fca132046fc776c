import random

import numpy as np
import opencc
import pytest

from lmforge.core.locale import CMN_CN, LOCALES, YUE_HK
from lmforge.normalize.batches import JoinedLines
from lmforge.normalize.script.classifier import Classifier
from lmforge.normalize.script.convert import convert, convert_each
from lmforge.normalize.script.model import (
    FEATURES,
    extract_contexts,
    load_script_tables,
    score_candidates,
)
from lmforge.normalize.script.variants import canonicalize_variants, load_usual_variants


@pytest.mark.parametrize(
    "text",
    [
        "深水埗 鰂魚涌 東涌 赤鱲角",
        "睇吓 唔該晒 部機郁唔到",
        "干諾道 后海灣 鄰里 范太",
        "天文台 群組 高峰 床褥",
        "搭𨋢去2樓",
        "中文系學生只有一個",
        # These hold no character that gives their script away.
        *["皇后", "葵涌", "中文系", "公里", "北斗", "余文", "茶几", "面油", "若干", "小丑"],
    ],
)
def test_traditional_text_is_left_alone(text):
    assert convert(text, YUE_HK) == text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("香港天气预报", "香港天氣預報"),
        ("头发 发展 干炒牛河 云吞面", "頭髮 發展 乾炒牛河 雲吞麵"),
        ("铜锣湾 皇后大道 东涌", "銅鑼灣 皇后大道 東涌"),
        ("我系香港人 呢只狗系边个嘅", "我係香港人 呢隻狗係邊個嘅"),
        ("我而家系屋企睇电视", "我而家喺屋企睇電視"),
        ("电脑系统 联系我们", "電腦系統 聯繫我們"),
        ("食晒未 睇吓 几多钱", "食晒未 睇吓 幾多錢"),
        ("这张票是只限学生用的", "這張票是只限學生用的"),
        ("这里离机场十公里", "這裏離機場十公里"),
        ("人潮涌现", "人潮湧現"),
        ("面包", "麵包"),
        ("什么", "什麼"),
        ("以后", "以後"),
        ("听日去銅鑼灣买鞋", "聽日去銅鑼灣買鞋"),
        ("東涌站 剪头发", "東涌站 剪頭髮"),
        ("请于先生过来", "請于先生過來"),
        ("钟太话唔得闲", "鍾太話唔得閒"),
        ("我姓于", "我姓于"),
        ("对于先生来说", "對於先生來說"),
        ("闹钟太大声", "鬧鐘太大聲"),
    ],
)
def test_simplified_and_mixed_text_is_converted_by_context(typed, meant):
    assert convert(typed, YUE_HK) == meant


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("呢d 係我o既", "呢啲 係我嘅"),
        ("$38o既飯", "$38嘅飯"),
        ("係英文menu，d服務員都費事解釋", "係英文menu，啲服務員都費事解釋"),
        ("佳能七百d說明書 動物three d立體", "佳能七百d說明書 動物three d立體"),
        ("呢d o野", "呢啲 嘢"),
        ("呢D嘢", "呢啲嘢"),
        ("快d啦", "快啲啦"),
        ("d人好衰", "啲人好衰"),
        ("有 d 唔同", "有 啲 唔同"),
        ("佢o地o黎o左o個度食o野", "佢哋嚟咗嗰度食嘢"),
        ("send o左未", "send 咗未"),
        ("我0既書", "我嘅書"),
        ("我口地唔口岩", "我哋唔啱"),
        ("e家少少dd", "而家少少啲啲"),
        ("这个好d", "這個好啲"),
    ],
)
def test_stand_ins_become_characters(typed, meant):
    assert convert(typed, YUE_HK) == meant


@pytest.mark.parametrize(
    "text",
    [
        *["維他命d", "食多啲維他命D好唔好", "3d打印", "三d打印", "鋤大D", "頭文字D", "d小調"],
        *["旺角站D出口", "考d s e", "h d電視", "R&D部門", "買cd機", "D.Va攻略", "補充d"],
        *["O型血", "O記", "o嘴", "10個", "出口左轉"],
    ],
)
def test_letters_digits_and_mouths_are_not_stand_ins(text):
    assert convert(text, YUE_HK) == text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("頭髮 發展 裡面 麪包", "头发 发展 里面 面包"),
        ("看著 著名", "看着 著名"),
        ("乾杯", "干杯"),
        ("乾隆", "乾隆"),
        ("乾县的温度 什么 著作", "乾县的温度 什么 著作"),
        ("什么東西看著", "什么东西看着"),
        ("嗰個 呢d", "嗰个 呢d"),
    ],
)
def test_mandarin_is_written_in_simplified(typed, meant):
    assert convert(typed, CMN_CN) == meant


def test_each_character_has_one_spelling():
    assert (
        canonicalize_variants("揾工 説明 温度 啓德 麪包 裡 綫 \uf98e", YUE_HK)
        == "搵工 說明 溫度 啟德 麵包 裏 線 年"
    )
    assert canonicalize_variants("温度 看着 羣 敎", CMN_CN) == "温度 看着 群 教"


@pytest.mark.parametrize("locale", LOCALES)
def test_no_usual_spelling_is_itself_a_variant(locale):
    usual = load_usual_variants(locale.script)
    assert not usual.keys() & usual.values()


def test_text_after_a_nul_or_a_lone_surrogate_is_converted():
    assert convert("头发\0发展\ud800面条", YUE_HK) == "頭髮\0發展\ud800麵條"
    assert convert("頭髮\0發展\ud800麵條", CMN_CN) == "头发\0发展\ud800面条"


def test_hashed_features_score_as_their_names_do():
    texts = ["我系香港人", "系", "这是中文系的学生, 喺2楼"]
    lines = JoinedLines(texts)
    positions = np.flatnonzero(lines.codes == ord("系"))
    contexts = extract_contexts(lines, positions, load_script_tables().folding)
    names = [FEATURES.name(context) for context in contexts]
    assert {"_我*", "*香港人", "Q"} < set(names[0])
    assert {"中文*的", "=系", "S", "H", "P"} < set(names[2])
    draw = random.Random(0)
    distinct = sorted({name for each in names for name in each})
    weights = {name: draw.randint(-50, 50) for name in draw.sample(distinct, 25)}
    classifier = Classifier("\t".join(f"{weight} {name}" for name, weight in weights.items()))
    expected = [sum(weights.get(name, 0) for name in each) for each in names]
    assert classifier.score(FEATURES.hash(contexts)).tolist() == [expected]


def test_every_choice_has_a_probability_for_each_candidate():
    features = FEATURES.hash(np.zeros((1, FEATURES.width), np.uint32))
    for typed, candidates in load_script_tables().candidates.items():
        if len(candidates) > 1:
            [probabilities] = score_candidates(typed, features)
            assert len(probabilities) == len(candidates)
            assert probabilities.sum() == pytest.approx(1)


def test_nothing_that_opencc_simplifies_stays_in_mandarin():
    simplify = opencc.OpenCC("t2s").convert
    text = " ".join(sorted(load_script_tables().traditional))
    assert convert(text, CMN_CN) == canonicalize_variants(simplify(simplify(text)), CMN_CN)


@pytest.mark.parametrize("locale", LOCALES)
def test_neither_a_batch_nor_converting_again_changes_a_result(locale):
    draw = random.Random(0)
    table = load_script_tables()
    pools = [
        [typed for typed, candidates in table.candidates.items() if len(candidates) > 1],
        sorted(table.simplified),
        sorted(table.traditional),
        sorted(load_usual_variants("traditional")),
        "我你呢有好多既左地個乾著瞭嘅咗野果黎係食佢",
        "doD0e \0\n，",
    ]
    texts = []
    for _ in range(3000):
        chosen = draw.sample(pools, 3)
        texts.append("".join(draw.choice(draw.choice(chosen)) for _ in range(draw.randint(0, 10))))
    once = convert_each(texts, locale)
    assert convert_each(once, locale) == once
    assert [convert(text, locale) for text in texts[:1000]] == once[:1000]


@pytest.mark.parametrize("locale", LOCALES)
def test_only_han_characters_change(locale):
    draw = random.Random(1)
    for _ in range(500):
        text = "".join(draw.choices("头发系面東裡 Az19²\0[\\😀é，", k=12))
        converted = convert(text, locale)
        assert all(a == b or a in "头发系面東裡" for a, b in zip(text, converted, strict=True))


def test_a_very_long_line_is_converted_to_its_end():
    assert convert("剪头发，" * 5000, YUE_HK) == "剪頭髮，" * 5000
    assert convert("呢d有d" * 2000, YUE_HK).count("呢啲") == 2000
    assert convert("皇后" * 5000, YUE_HK) == "皇后" * 5000
