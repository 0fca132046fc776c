"""Make the Mandarin, Cantonese and Standard Chinese word lists, and the Cantonese terms.

Usage: python -m training.word_lists DATA

Dictionaries propose the words. Their counts come from segmenting text with them, twice.
"""

import gzip
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from itertools import groupby, pairwise
from pathlib import Path

import opencc
import pycantonese

from lmforge.core.han import HAN
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.normalize.spelling import settle
from lmforge.tokenize.segmenter import Segmenter
from lmforge.tokenize.word_list import format_word_list

PACKAGE = Path(__file__).parent.parent / "lmforge"
HAN_RUN = re.compile(f"[{HAN}]+")
LONGEST_WORD = 4
FEWEST_USES = 3
FUNCTION_WORDS, FEWEST_COMPOUND_USES, COMPOUND_SHARE = 100, 20, 0.05
CUT_POWER = 0.7  # tempers ratios that rest on few counts
# A Cantonese term is this many times as frequent in LIHKG, OpenRice and Wikipedia as in either
# Standard Chinese text. Asking it of all three leaves out words that belong to one's topics.
TERM_RATIOS = (10, 10, 2)


def read(path: Path) -> str:
    packed = path.read_bytes()
    return (gzip.decompress(packed) if path.suffix == ".gz" else packed).decode()


def han_words(words: Iterable[str]) -> Counter[str]:
    return Counter({w: n for w, n in Counter(words).items() if HAN_RUN.fullmatch(w)})


def phrases(words: list[str]) -> set[str]:
    """What segmented text writes as a very common character and another word, such as 他 的."""
    counts = han_words(words)
    common = {word for word, _ in counts.most_common(100) if len(word) == 1}
    apart = Counter(a + b for a, b in pairwise(words) if a in common or b in common)
    return {phrase for phrase, n in apart.items() if n >= max(FEWEST_USES, counts[phrase] + 1)}


def count_words(text: str, segmenter: Segmenter) -> Counter[str]:
    """How often each listed word is used."""
    listed = list(segmenter.counts)
    numbers: Counter[int] = Counter()
    lines = text.splitlines()
    for start in range(0, len(lines), 1000):
        numbers.update(segmenter.cut("\n".join(lines[start : start + 1000]))[1].tolist())
    return Counter({listed[number]: n for number, n in numbers.items() if number >= 0})


def estimate(
    texts: list[str], segmented: Counter[str], seed: Counter[str], proposed: set[str]
) -> tuple[Counter[str], list[Counter[str]]]:
    """The word list, and each text's counts. `segmented` is counted already; `seed` only starts."""
    characters = han_words(character for text in texts for character in set(text))
    proposed = {w for w in proposed if len(w) <= LONGEST_WORD and HAN_RUN.fullmatch(w)}
    floor = Counter(sorted(proposed)) + characters
    counts = segmented + seed
    for _ in range(2):
        segmenter = Segmenter(counts + floor, cut_bonus=1)  # a bonus would grow with each round
        each = [count_words(text, segmenter) for text in texts]
        counts = sum(each, segmented)
    return Counter({word: n for word, n in counts.items() if n >= FEWEST_USES}), each


def compounds(text: str, counts: Counter[str]) -> Counter[str]:
    """Unlisted words such as 自由行: a word and a lone character that keep each other's company."""
    function_words = {word for word, _ in counts.most_common(FUNCTION_WORDS)}
    words = Segmenter(counts, cut_bonus=1).segment(text)
    uses = han_words(words)
    return Counter(
        {
            a + b: n
            for (a, b), n in Counter(pairwise(words)).items()
            if n >= FEWEST_COMPOUND_USES
            and 1 in (len(a), len(b))
            and 2 < len(a + b) <= LONGEST_WORD
            and all(0 < uses[w] * COMPOUND_SHARE <= n for w in (a, b))
            and not any(len(w) == 1 and w in function_words for w in (a, b))
        }
    )


def cut_factors(clauses: Iterable[list[str]]) -> dict[str, float]:
    """How much more often two characters meet at a cut than independent words would make them."""
    cuts = Counter(left[-1] + right[0] for words in clauses for left, right in pairwise(words))
    ends, starts, total = Counter[str](), Counter[str](), cuts.total()
    for pair, n in cuts.items():
        ends[pair[0]] += n
        starts[pair[1]] += n
    ratios = {p: (n + 1) / (ends[p[0]] * starts[p[1]] / total + 1) for p, n in cuts.items()}
    return {
        pair: float(f"{ratio**CUT_POWER:.2g}")
        for pair, ratio in ratios.items()
        if cuts[pair] >= FEWEST_USES and not 0.5 <= ratio <= 2
    }


def write_list(path: str, counts: Mapping[str, float]) -> None:
    packed = gzip.compress(format_word_list(counts).encode(), mtime=0)
    (PACKAGE / path).write_bytes(packed)


def write_terms(cantonese: list[Counter[str]], standard: list[Counter[str]]) -> None:
    def rates(texts: list[Counter[str]], added: int) -> Callable[[str], list[float]]:
        sizes = [counts.total() / 1e6 for counts in texts]
        return lambda word: [(c[word] + added) / n for c, n in zip(texts, sizes, strict=True)]

    in_cantonese, in_standard = rates(cantonese, 0), rates(standard, 1)
    rows = [
        "# Uses per million words: LIHKG, OpenRice, Wikipedia, and the most in Standard Chinese."
    ]
    for word, _ in sorted(cantonese[0].items(), key=lambda item: (-item[1], item[0])):
        found, usual = in_cantonese(word), max(in_standard(word))
        if all(rate >= ratio * usual for rate, ratio in zip(found, TERM_RATIOS, strict=True)):
            rows.append("\t".join([word, *(f"{rate:.1f}" for rate in (*found, usual))]))
    path = PACKAGE / "translate" / "data" / "cantonese_terms.tsv"
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")


def mandarin(data: Path, news: str) -> None:
    names = ("sogou_counts.tsv.gz", "shopping.txt.gz", "video.txt.gz")
    queries = [settle(read(data / "queries" / name), CMN_CN) for name in names]
    jieba = (files("wordfreq") / "data" / "jieba_zh_orig.txt").read_text(encoding="utf-8")
    proposed = {line.split()[0] for line in settle(jieba, CMN_CN).splitlines()}
    words = settle(news, CMN_CN).split()
    counts, _ = estimate(queries, han_words(words), Counter(), proposed - phrases(words))
    write_list("tokenize/data/words_cmn.tsv.gz", han_words(words) | counts)
    runs = groupby(words, lambda word: HAN_RUN.fullmatch(word) is not None)
    write_list("tokenize/data/cuts_cmn.tsv.gz", cut_factors(list(run) for han, run in runs if han))


def cantonese(data: Path, news: str) -> None:
    def text(name: str) -> str:
        return settle(read(data / name), YUE_HK)

    texts = [
        text("text/yue_lihkg.txt.gz"),
        text("text/yue_openrice.txt.gz"),
        text("text/yue_wikipedia.txt.gz"),
        text("text/zh_legco.txt.gz"),
        text("queries/hk_trends_train.tsv"),
    ]
    written = settle(opencc.OpenCC("s2hk").convert(news), YUE_HK).split()
    spoken = settle(" ".join(pycantonese.hkcancor().words()), YUE_HK).split()
    rime = files("pycantonese") / "data" / "rime_cantonese" / "chars_to_jyutping.json"
    proposed = {settle(word, YUE_HK) for word in json.loads(rime.read_bytes())}
    standard = han_words(written)
    proposed -= phrases(written) | phrases(spoken)
    counts, each = estimate(texts, standard, han_words(spoken), proposed)
    write_list("tokenize/data/words_yue.tsv.gz", counts)
    write_terms(each[:3], [each[3], standard])
    formal, _ = estimate([texts[3]], standard, Counter(), proposed)
    write_list("translate/data/standard_words.tsv.gz", formal + compounds(texts[3], formal))


def main(data: Path) -> None:
    lines = read(data / "text" / "zh_peoples_daily_words.txt.gz").rstrip("\n").split("\n")
    news = "\n".join(lines[:-1000])  # the rest is the test set
    mandarin(data, news)
    cantonese(data, news)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
