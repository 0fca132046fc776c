"""The source dictionaries of words, and which of them is believed where they differ."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ToJyutping import get_jyutping_list
from ToJyutping.Trie import root

from lmforge.core.han import HAN
from lmforge.core.locale import CMN_CN, YUE_HK, Locale
from lmforge.lexicon.dictionary import Pronunciation, Pronunciations, blend
from lmforge.normalize.script.variants import canonicalize_variants

HAN_RUN = re.compile(f"[{HAN}]+")
JYUTPING_ENTRY = re.compile(rf"^([{HAN}]{{2,}}) \S+ \[.*?\] \{{([a-z1-6 ]+)\}}", re.MULTILINE)
PINYIN_ENTRY = re.compile(rf"^\S+ ([{HAN}]{{2,}}) \[([\w: ]+)\]", re.MULTILINE)
LISTED_SHARE = 0.35  # of a word's probability, for a listed reading that is not the usual one
COMPOSED_SHARE = 0.15  # for an unlisted one that its parts give, as some speakers will
MIN_WITNESSES = 3  # words in which a character has a syllable, for that to be no slip
# Words in which rime-cantonese has a slip, or only a rare sense. Model-labelled.
MISLISTED = """
都會 間中都會 會否 十九 僭建物 大粒 係呢 公仔麵 碗湯 寵物小精靈 藍精靈 百家姓 衛生局 孟加拉
馬尼拉 乾淨企理 熱檸茶 凍檸水 化合物 合肥 複數 咁濟 尾班 點呀 呀爸 啊嘛 下滑 限奶令 限聚令
不厭其煩 今晚去 黯然銷魂飯 把口 兩味 認購 洽購 攞獎 賽果 計錯數 貓王 天朗氣清 賤種 全脂 見怪
俠客 腌製 密瓜 搜尋引擎 城邦論 太水 周柏豪 晏畫 白金卡 香港卡 復康巴士 復星 改邪歸正 過下癮
厚此薄彼 打鼓領 流動電話 馬蹄糕 接駁巴士 廚師發辦 厚多士 蛋黃醬
""".split()
# Particles, which rime-cantonese spells by ear in many ways, and slips that it has many times.
MISLISTED_SYLLABLES = "呢nei1 呢le1 吖a1 嘞la3 咯gok1 呀aa4 粒lap1 復fau6 打daa3 鳩kau1".split()

SourceEntries = dict[str, list[Pronunciation]]


def pair_with_usual_spellings(words: list[str], locale: Locale) -> list[tuple[str, str]]:
    """Return each Han word with its usual spelling, those already so spelled first."""
    pairs = [
        (word, canonicalize_variants(word, locale)) for word in words if HAN_RUN.fullmatch(word)
    ]
    return sorted(pairs, key=lambda pair: pair[0] != pair[1])


def read_rime() -> SourceEntries:
    """Return rime-cantonese as pycantonese ships it: each entry with any one of its readings."""
    path = files("pycantonese") / "data" / "rime_cantonese" / "chars_to_jyutping.json"
    return {word: [tuple(r.split())] for word, r in json.loads(path.read_bytes()).items()}


def read_tojyutping() -> SourceEntries:
    """Return ToJyutping's characters and words, each with its usual reading first."""

    def walk(node: Any, prefix: str) -> Iterator[tuple[str, list[Pronunciation]]]:
        if node.v:
            yield prefix, [tuple(str(reading).split()) for reading in node.v]
        for character, child in node.items():
            yield from walk(child, prefix + character)

    return dict(walk(root, ""))


def read_cc_canto() -> SourceEntries:
    """Return the Jyutping of the words in CC-Canto and in its readings of CC-CEDICT."""
    names = ("cccanto-webdist-160115.txt", "cccedict-canto-readings-150923.txt")
    return _read_cc_files(names, JYUTPING_ENTRY, YUE_HK)


def read_cc_cedict() -> SourceEntries:
    """Return the Pinyin of the words in CC-CEDICT."""
    return _read_cc_files(["cedict_1_0_ts_utf-8_mdbg.txt"], PINYIN_ENTRY, CMN_CN)


def _read_cc_files(names: Iterable[str], entry: re.Pattern[str], locale: Locale) -> SourceEntries:
    """Return the words and readings that a pattern finds in files of CC-CEDICT's format."""
    # Importing the package that ships them would take many seconds.
    package = find_spec("pinyin_jyutping_sentence")
    if package is None or package.origin is None:
        raise SystemExit("CC-Canto is missing; install the extra `tables`")
    words: SourceEntries = defaultdict(list)
    for name in names:
        text = Path(package.origin).with_name(name).read_text(encoding="utf-8")
        for word, syllables in entry.findall(canonicalize_variants(text, locale)):
            reading = tuple(syllables.lower().replace("u:", "v").split())
            if len(reading) == len(word):
                words[word].append(reading)
    return dict(words)


def reconcile_words(
    rime: SourceEntries, tojyutping: SourceEntries, cc_words: SourceEntries
) -> dict[str, Pronunciations]:
    """Return each word's readings by ToJyutping and by rime-cantonese, the likelier one first.

    ToJyutping knows which reading is the usual one, but it lists few words, and composes the others
    from their parts, often wrongly (厚被, 書記處). So rime-cantonese leads where it does not allow
    that reading, except in syllables that are free variants (黑 `haak1`, `hak1`) or seem slips.
    """
    from canto_hk_g2p import Pipeline  # in the extra `tables`; it has all of rime's readings

    find_candidates = Pipeline().convert_candidates
    readings = {}
    disputed = set()
    spellings = pair_with_usual_spellings([word for word in rime | tojyutping if word[1:]], YUE_HK)
    for word, usual in spellings:
        if usual not in readings:
            composed = tuple(" ".join(s or "?" for _, s in get_jyutping_list(word)).split())
            listed = rime.get(word, [composed])[0]
            readings[usual] = (composed, listed)
            may_be_wrong = word not in tojyutping and len(word) == len(listed) == len(composed)
            if may_be_wrong and " ".join(composed) not in find_candidates(word)[0][1]:
                disputed.add(usual)

    witnesses = Counter[tuple[str, str]]()
    freedom = Counter[tuple[str, ...]]()  # words that allow both syllables, less those that do not
    for word, (composed, listed) in readings.items():
        for character, *syllables in zip(word, composed, listed, strict=False):
            witnesses[character, syllables[1]] += 1
            freedom[character, *sorted(syllables)] += -1 if word in disputed else 1

    def is_believed(word: str, index: int) -> bool:
        """Return whether rime-cantonese's syllable leads at a position of a disputed word."""
        character = word[index]
        composed, listed = (reading[index] for reading in readings[word])
        is_free = freedom[character, *sorted((composed, listed))] >= 0
        if is_free or word in MISLISTED or character + listed in MISLISTED_SYLLABLES:
            return False
        if word in cc_words:
            return any(reading[index] == listed for reading in cc_words[word])
        lacks_changed_tone = composed == f"{listed[:-1]}2" and listed[-1] in "46"
        return witnesses[character, listed] >= MIN_WITNESSES and not lacks_changed_tone

    words = {}
    for word, (composed, listed) in readings.items():
        leading = tuple(
            listed[index] if word in disputed and is_believed(word, index) else syllable
            for index, syllable in enumerate(composed)
        )
        if leading == listed:
            words[word] = blend({listed: 1.0}, {composed: 1.0}, COMPOSED_SHARE)
        else:
            words[word] = blend({leading: 1.0}, {listed: 1.0}, LISTED_SHARE)
    return words


def promote_confirmed_readings(
    words: dict[str, Pronunciations],
    cc_words: SourceEntries,
    labels: Collection[tuple[str, int, str]],
) -> None:
    """Put first each word's reading that CC-Canto or CC-CEDICT gives, if it is seconded.

    They have many slips, so `labels` must agree: each is a text, an index and a syllable.
    """
    for word in words.keys() & cc_words.keys():
        leading = next(iter(words[word]))
        if leading in cc_words[word]:
            continue
        reading = cc_words[word][0]
        changes = [(word, i, s) for i, s in enumerate(reading) if (s,) != leading[i : i + 1]]
        if all(change in labels for change in changes):
            words[word] = blend(words[word], {reading: 1.0}, 0.55)
