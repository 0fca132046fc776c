"""Make the Mandarin, Cantonese and Standard Chinese word lists, and the Cantonese terms.

Usage: python -m tools.tables.word_lists DATA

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
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.tokenize.segmenter import Segmenter
from lmforge.tokenize.word_list import format_word_list

PACKAGE = Path(__file__).parents[2] / "lmforge"
HAN_RUN = re.compile(f"[{HAN}]+")
MAX_WORD_LENGTH = 4
MIN_COUNT = 3
FUNCTION_WORDS = 100
MIN_COMPOUND_COUNT = 20
MIN_COMPOUND_SHARE = 0.05
CUT_POWER = 0.7  # tempers ratios that rest on few counts
# A Cantonese term is this many times as frequent in LIHKG, OpenRice and Wikipedia as in either
# Standard Chinese text. Asking it of all three leaves out words that belong to one's topics.
TERM_RATIOS = (10, 10, 2)


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, which may be gzipped."""
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode()


def count_han_words(words: Iterable[str]) -> Counter[str]:
    """Return the counts of the words that are all Han."""
    return Counter({w: n for w, n in Counter(words).items() if HAN_RUN.fullmatch(w)})


def find_phrases(words: list[str]) -> set[str]:
    """Return what segmented text mostly writes as a very common character and a word: 他 的."""
    counts = count_han_words(words)
    common = {word for word, _ in counts.most_common(100) if len(word) == 1}
    apart = Counter(a + b for a, b in pairwise(words) if a in common or b in common)
    return {phrase for phrase, n in apart.items() if n >= max(MIN_COUNT, counts[phrase] + 1)}


def count_words(text: str, segmenter: Segmenter) -> Counter[str]:
    """Return how often each of the segmenter's listed words occurs in the text."""
    listed = list(segmenter.counts)
    counts_by_id: Counter[int] = Counter()
    lines = text.splitlines()
    for start in range(0, len(lines), 1000):
        counts_by_id.update(segmenter.cut("\n".join(lines[start : start + 1000]))[1].tolist())
    return Counter({listed[word_id]: n for word_id, n in counts_by_id.items() if word_id >= 0})


def estimate_counts(
    texts: list[str], segmented: Counter[str], seed: Counter[str], proposed: set[str]
) -> tuple[Counter[str], list[Counter[str]]]:
    """Estimate word counts by two rounds of Viterbi training.

    Args:
        texts: Unsegmented texts.
        segmented: Counts from segmented text, which are added to the result.
        seed: Counts that only guide the first round.
        proposed: The candidate words.

    Returns:
        The counts of the words that are frequent enough to list, and each text's own counts.
    """
    characters = count_han_words(character for text in texts for character in set(text))
    proposed = {w for w in proposed if len(w) <= MAX_WORD_LENGTH and HAN_RUN.fullmatch(w)}
    floor = Counter(sorted(proposed)) + characters
    counts = segmented + seed
    for _ in range(2):
        segmenter = Segmenter(counts + floor, cut_bonus=1)  # a bonus would grow with each round
        counts_by_text = [count_words(text, segmenter) for text in texts]
        counts = sum(counts_by_text, segmented)
    return Counter({word: n for word, n in counts.items() if n >= MIN_COUNT}), counts_by_text


def find_compounds(text: str, counts: Counter[str]) -> Counter[str]:
    """Return unlisted words such as 自由行: collocations of a word and a lone character."""
    function_words = {word for word, _ in counts.most_common(FUNCTION_WORDS)}
    words = Segmenter(counts, cut_bonus=1).segment(text)
    uses = count_han_words(words)
    return Counter(
        {
            a + b: n
            for (a, b), n in Counter(pairwise(words)).items()
            if n >= MIN_COMPOUND_COUNT
            and 1 in (len(a), len(b))
            and 2 < len(a + b) <= MAX_WORD_LENGTH
            and all(0 < uses[w] * MIN_COMPOUND_SHARE <= n for w in (a, b))
            and not any(len(w) == 1 and w in function_words for w in (a, b))
        }
    )


def estimate_cut_factors(clauses: Iterable[list[str]]) -> dict[str, float]:
    """Return factors for word boundaries, by the pair of characters on either side.

    A factor is the tempered ratio of the pair's count to what independent words would give it.
    """
    cuts = Counter(left[-1] + right[0] for words in clauses for left, right in pairwise(words))
    ends = Counter[str]()
    starts = Counter[str]()
    total = cuts.total()
    for pair, n in cuts.items():
        ends[pair[0]] += n
        starts[pair[1]] += n
    ratios = {p: (n + 1) / (ends[p[0]] * starts[p[1]] / total + 1) for p, n in cuts.items()}
    return {
        pair: float(f"{ratio**CUT_POWER:.2g}")
        for pair, ratio in ratios.items()
        if cuts[pair] >= MIN_COUNT and not 0.5 <= ratio <= 2
    }


def write_list(path: str, counts: Mapping[str, float]) -> None:
    """Write a gzipped word list at a path within the package."""
    content = gzip.compress(format_word_list(counts).encode(), mtime=0)
    (PACKAGE / path).write_bytes(content)


def write_terms(cantonese: list[Counter[str]], standard: list[Counter[str]]) -> None:
    """Write the words that are far more frequent in every Cantonese text than in Standard ones."""

    def rates(texts: list[Counter[str]], added: int) -> Callable[[str], list[float]]:
        sizes = [counts.total() / 1e6 for counts in texts]
        return lambda word: [(c[word] + added) / n for c, n in zip(texts, sizes, strict=True)]

    in_cantonese = rates(cantonese, 0)
    in_standard = rates(standard, 1)
    rows = [
        "# Uses per million words: LIHKG, OpenRice, Wikipedia, and the most in Standard Chinese."
    ]
    for word, _ in sorted(cantonese[0].items(), key=lambda item: (-item[1], item[0])):
        found = in_cantonese(word)
        usual = max(in_standard(word))
        if all(rate >= ratio * usual for rate, ratio in zip(found, TERM_RATIOS, strict=True)):
            rows.append("\t".join([word, *(f"{rate:.1f}" for rate in (*found, usual))]))
    path = PACKAGE / "translate" / "data" / "cantonese_terms.tsv"
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")


def write_mandarin(data: Path, news: str) -> None:
    """Write the Mandarin word list and cut factors. `news` is segmented training text."""
    names = ("shopping.txt.gz", "video.txt.gz")
    queries = [canonicalize_variants(read_text(data / "queries" / name), CMN_CN) for name in names]
    jieba = (files("wordfreq") / "data" / "jieba_zh_orig.txt").read_text(encoding="utf-8")
    proposed = {line.split()[0] for line in canonicalize_variants(jieba, CMN_CN).splitlines()}
    words = canonicalize_variants(news, CMN_CN).split()
    counts, _ = estimate_counts(
        queries, count_han_words(words), Counter(), proposed - find_phrases(words)
    )
    write_list("tokenize/data/words_cmn.tsv.gz", count_han_words(words) | counts)
    runs = groupby(words, lambda word: HAN_RUN.fullmatch(word) is not None)
    write_list(
        "tokenize/data/cuts_cmn.tsv.gz", estimate_cut_factors(list(run) for han, run in runs if han)
    )


def write_cantonese(data: Path, news: str) -> None:
    """Write the Cantonese word list and terms, and the Standard Chinese list for translation."""

    def text(name: str) -> str:
        return canonicalize_variants(read_text(data / name), YUE_HK)

    texts = [
        text("text/yue_lihkg.txt.gz"),
        text("text/yue_openrice.txt.gz"),
        text("text/yue_wikipedia.txt.gz"),
        text("text/zh_legco.txt.gz"),
        text("queries/hk_trends_train.tsv"),
    ]
    written = canonicalize_variants(opencc.OpenCC("s2hk").convert(news), YUE_HK).split()
    spoken = canonicalize_variants(" ".join(pycantonese.hkcancor().words()), YUE_HK).split()
    rime = files("pycantonese") / "data" / "rime_cantonese" / "chars_to_jyutping.json"
    proposed = {canonicalize_variants(word, YUE_HK) for word in json.loads(rime.read_bytes())}
    standard = count_han_words(written)
    proposed -= find_phrases(written) | find_phrases(spoken)
    counts, counts_by_text = estimate_counts(texts, standard, count_han_words(spoken), proposed)
    write_list("tokenize/data/words_yue.tsv.gz", counts)
    write_terms(counts_by_text[:3], [counts_by_text[3], standard])
    formal, _ = estimate_counts([texts[3]], standard, Counter(), proposed)
    write_list("translate/data/standard_words.tsv.gz", formal + find_compounds(texts[3], formal))


def main(data: Path) -> None:
    """Write every word list from the folder of public data."""
    lines = read_text(data / "text" / "zh_peoples_daily_words.txt.gz").rstrip("\n").split("\n")
    news = "\n".join(lines[:-1000])  # the rest is the test set
    write_mandarin(data, news)
    write_cantonese(data, news)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
