"""Hotwords and the homophone replacer, from a build of a synthetic log and list of names."""

import json
import random
import shutil

import pytest
from sherpa_onnx.lib import _sherpa_onnx as core

from lmforge import api
from lmforge.builds.frequencies import PhraseFrequencies
from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.core.vocabulary import Vocabulary
from lmforge.export.homophones import blur_syllable
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.text.sentences import Sentences
from tests.export.files import lines, rows, token_file
from tests.export.stub_models import recognize_with_ctc, recognize_with_transducer

NAMES = [
    "朗豪坊",
    "翔龍灣\t5",
    "蔚巒閣",
    "永安街",
    "永鞍街",  # a homophone of the last
    "香港大學",  # any recogniser knows it
    "仕件",  # it is read like the word 事件, character by character
    "亞皆老街",
    "燊焱軒\tsan1 jam1 hin1",
    "K11 Musea",
    "DHL 中亞區樞紐, 南環路",
]
# How many people typed each query.
LOG = {"朗豪坊": 40, "佘詩曼": 30, "佘詩曼電影": 5, "天氣": 60, "zorblax": 6, "鄺潔楹": 4}
LOG |= {"二零二四": 50, "的士": 50}  # both have many homophones, but need no hotword
SECRETS = {"陳嶠靄": 2, "kowalski": 1, "梅毒": 1}


def make_build(folder, names, log, **tables):
    typed = [f"{query}\tu{user}" for query, users in log.items() for user in range(users)]
    (folder / "log.tsv").write_text("\n".join(["query\tuser_id", *typed]), encoding="utf-8")
    (folder / "names.txt").write_text("\n".join(names), encoding="utf-8")
    recipe = [
        *(f"{key} = {json.dumps(value)}" for key, value in tables.items()),
        'sources.log = {path = "log.tsv", column = "query"}',
        'sources.list.names = "names.txt"' if names else "",
        "rescoring.units = []",
        "evaluate.decode = 0",
    ]
    (folder / "recipe.toml").write_text("\n".join(recipe), encoding="utf-8")
    api.build(folder / "recipe.toml", folder / "build")
    return folder / "build"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("names"), NAMES, LOG | SECRETS)


@pytest.fixture(scope="module")
def replacers(build):
    for script in ("traditional", "simplified"):
        api.export(build, build.with_name(script), "sherpa-replace", script=script)
    return build.parent


def replace(export, text, tmp_path):
    """Return what sherpa-onnx writes when its model outputs this text."""
    tokens = token_file(tmp_path / "model", ["<blank>", *sorted(set(text))])
    config = core.HomophoneReplacerConfig(
        lexicon=str(export / "lexicon.txt"), rule_fsts=str(export / "replace.fst")
    )
    return recognize_with_ctc(tokens, [{character: 1} for character in text], hr=config).text


def test_names_lead_by_use_and_difficulty_and_queries_fill_the_list(build, tmp_path):
    done = api.export(build, tmp_path / "out", "hotwords")
    phrases = lines(tmp_path / "out/phrases.txt")
    names = phrases[: len(NAMES)]
    assert set(names) == {name.split("\t")[0] for name in NAMES}
    assert names[:2] == ["朗豪坊", "翔龍灣"]
    assert names[-1] == "香港大學"
    assert phrases[len(NAMES) :] == ["佘詩曼", "zorblax", "鄺潔楹"]
    assert "11 of 11 listed names and 3 queries" in done.summary
    assert lines(tmp_path / "out/hotwords.txt")[0] == "朗豪坊 :2.0"
    assert lines(tmp_path / "out/prompt.txt")[0].endswith("翔龍灣，朗豪坊")


def test_hotwords_are_capped_after_those_that_the_tokens_cannot_spell(build, tmp_path):
    tokens = token_file(tmp_path / "model", ["<blk>", *"翔龙湾佘诗曼邝洁楹", "▁ZOR", "BLAX"])
    done = api.export(build, tmp_path / "out", "hotwords", tokens=tokens, limit=3)
    assert [row[0] for row in rows(tmp_path / "out/hotwords.txt")] == [
        "翔龙湾",
        "佘诗曼",
        "ZORBLAX",
    ]
    assert done.missing[0] == "朗豪坊"
    with pytest.raises(UserError, match="spell none"):
        api.export(build, tmp_path / "out", "hotwords", tokens=token_file(tokens, ["<blk>", "あ"]))


def test_sherpa_onnx_prefers_a_hotword(build, tmp_path):
    tokens = token_file(tmp_path / "model", ["<blk>", "<unk>", *"去翔祥龙湾"])
    api.export(build, tmp_path / "out", "hotwords", tokens=tokens)
    frames = [{"去": 1}, {"祥": 0.9, "翔": 0.1}, {"龙": 1}, {"湾": 1}]
    assert recognize_with_transducer(tokens, frames).text == "去祥龙湾"
    for name in ("hotwords.txt", "phrases.txt"):
        file = str(tmp_path / "out" / name)
        assert recognize_with_transducer(tokens, frames, hotwords_file=file).text == "去翔龙湾"


@pytest.mark.parametrize(
    ("script", "recognized", "expected"),
    [
        ("traditional", "我唔去祥龍灣", "我唔去翔龍灣"),  # tones 5 and 6, and the short m4
        ("traditional", "浪豪房", "朗豪坊"),  # other tones
        ("traditional", "蘭環路", "蘭環路"),  # -m and -n are not merged
        ("traditional", "藍環路", "南環路"),  # n and l are, and this is part of a listed name
        ("traditional", "新音軒", "燊焱軒"),  # the list's own reading
        ("traditional", "搭𨋢去祥龍灣，2號？阿皆老街", "搭𨋢去翔龍灣，2號？亞皆老街"),
        ("traditional", "祥龙湾", "翔龍灣"),
        ("simplified", "去祥龙湾同祥龍灣", "去翔龙湾同翔龙湾"),
        ("traditional", "假皆老街", "假皆老街"),  # gaa2 only ends like 亞's aa3
        ("traditional", "永安街同永鞍街", "永安街同永鞍街"),
        ("traditional", "呢個事件", "呢個事件"),
    ],
)
def test_sherpa_onnx_replaces_what_sounds_like_a_name(
    replacers, tmp_path, script, recognized, expected
):
    assert replace(replacers / script, recognized, tmp_path) == expected


def test_every_character_passes_through_the_replacer_whole(replacers, tmp_path):
    """One character for each syllable and size, and some that the lexicon lacks."""
    lexicon = rows(replacers / "traditional/lexicon.txt")
    characters = {(syllable, len(word.encode())): word for word, syllable in lexicon}
    text = "、".join([*characters.values(), "あ", "é", "😀", "7"])
    assert replace(replacers / "traditional", text, tmp_path) == text


def test_names_that_cannot_be_replaced_safely_are_listed(replacers):
    assert {"永安街", "永鞍街", "仕件"} <= set(lines(replacers / "traditional/missing.txt"))


def test_a_mandarin_build_replaces_by_pinyin(tmp_path):
    build = make_build(tmp_path, ["玄戒芯片"], {"天气": 3}, locale="cmn-CN")
    api.export(build, tmp_path / "out", "sherpa-replace")
    assert replace(tmp_path / "out", "我的悬界芯片饿了", tmp_path) == "我的玄戒芯片饿了"


def test_without_names_queries_are_hotwords_and_the_replacer_is_refused(tmp_path, lmforge):
    (tmp_path / "prose.txt").write_text("璟楓靄澄。\n" * 20, encoding="utf-8")
    tables = {"model.units": "word", "sources.talk.path": "prose.txt", "sources.talk.prose": True}
    build = make_build(tmp_path, [], LOG | SECRETS | {"h k t v郭晉安": 3}, **tables)
    done = lmforge("export", build, "--for", "hotwords", "-o", tmp_path / "out", "--json")
    assert json.loads(done.stdout)["coverage"] is None
    assert lines(tmp_path / "out/phrases.txt")[:3] == ["朗豪坊", "佘詩曼", "zorblax"]
    assert "HKTV郭晉安" in lines(tmp_path / "out/phrases.txt")
    exported = "".join(path.read_text(encoding="utf-8") for path in (tmp_path / "out").iterdir())
    assert not [secret for secret in SECRETS if secret in exported]
    assert "璟楓" not in exported  # prose is not what people ask for
    with pytest.raises(UserError, match="no Chinese names"):
        api.export(build, tmp_path / "out", "sherpa-replace")


@pytest.mark.parametrize("target", ["hotwords", "sherpa-replace"])
def test_a_build_from_before_the_privacy_threshold_is_refused(build, tmp_path, target):
    old = shutil.copytree(build, tmp_path / "old")
    (old / "text/names.json").unlink()
    with pytest.raises(UserError, match=r"0\.1\.0.*build it again"):
        api.export(old, tmp_path / "out", target)


@pytest.mark.parametrize(
    ("locale", "alike", "unlike"),
    [
        (YUE_HK, "nei5 lei2", "mei5"),
        (YUE_HK, "ngo5 o1", "no5"),
        (YUE_HK, "gwong2 gong2 gon1", "gung1"),
        (YUE_HK, "ng5 m4", "ngaa4"),
        (CMN_CN, "zheng4 zen1", "zang1"),
    ],
)
def test_blurring_merges_only_the_usual_sounds(locale, alike, unlike):
    [blurred] = {blur_syllable(syllable, locale) for syllable in alike.split()}
    assert blur_syllable(unlike, locale) != blurred


@pytest.mark.parametrize("order", [2, 3, 4])
def test_phrase_frequencies_agree_with_counting(order):
    rng = random.Random(order)
    texts = [rng.choices("abc", [4, 2, 1], k=1 + int(rng.expovariate(0.25))) for _ in range(4000)]
    vocabulary = Vocabulary.of("abc")
    model, _ = estimate(Sentences.of(texts, vocabulary), order)
    frequencies = PhraseFrequencies(model)
    num_tokens = sum(len(text) + 1 for text in texts)

    phrases = ["b", "ab", "aba", "aabaa"]
    joined = " ".join(map("".join, texts))
    counts = [sum(joined.startswith(p, i) for i in range(len(joined))) for p in phrases]
    estimates = frequencies.estimate(Sentences.of(phrases, vocabulary))
    assert estimates == pytest.approx([count / num_tokens for count in counts], rel=0.15)
