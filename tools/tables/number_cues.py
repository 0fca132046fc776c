"""Learn from public text which words beside a number tell its class.

    python -m tools.tables.number_cues DATA [--held-out]

It writes grammars/lists/before_learned.tsv and after_learned.tsv, which have three kinds of cue:

- `other`: words such as 分行 and 招聘 that begin with a classifier but hardly ever follow a number.
- `duration`: 年 and what follows it, where numbers are nearly always lengths of time.
- `about`: words after which a number of years is nearly always a length of time.

No labels are needed, since most numbers before 年 show their class: 1997年 and 九七年 are years,
and 5年 and 三十年 are lengths of time. Numbers from 61 to 99 in figures do not, and are left out.
"""

import argparse
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.grammars.tables import FOLDER, read_word_sets
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.tokenize.word_list import load_shipped_words

CORPORA = ("yue_wikipedia", "yue_lihkg", "yue_openrice", "zh_legco")

MIN_WORD_COUNT = 100
MAX_SHARE_AFTER_NUMBER = 0.004
MIN_DURATION_COUNT = 8
MIN_DURATION_SHARE = 0.95

_NUMERAL = "0-9〇零一二兩三四五六七八九十百千萬幾半每"
_HAN_PAIR = re.compile(f"[{HAN}]{{2}}")
_COUNTED_PAIR = re.compile(f"(?<=[{_NUMERAL}]) ?(?=([{HAN}]{{2}}))")
_EVERY_PAIR = re.compile(f"(?=([{HAN}]{{2}}))")
_YEAR = r"(?:1[5-9]|20)\d\d|0\d|[〇零一二三四五六七八九]{4}|[〇零九][一二三四五六七八九]"
_DURATION = r"[2-9]|[3-5]\d|[1-9]00|[兩三四五六七八九]|[二三四五六七八九]?十[一二三四五六七八九]?"
_YEARS = re.compile(f"(?<![{_NUMERAL}.])(?:(?P<year>{_YEAR})|{_DURATION}) ?年")


class YearExample(NamedTuple):
    """A number before 年 whose class is plain from its form, with two characters on each side."""

    before: str
    after: str
    is_duration: bool


def read_lines(data: Path) -> list[str]:
    """Return the lines of the public corpora, in Hong Kong's spelling."""
    lines = []
    for name in CORPORA:
        with gzip.open(data / "text" / f"{name}.txt.gz", "rt", encoding="utf-8") as file:
            lines += [canonicalize_variants(line, YUE_HK) for line in dict.fromkeys(file)]
    return lines


def find_uncounted_words(lines: list[str]) -> set[str]:
    """Return the common words that begin with a classifier, but hardly ever follow a number."""
    cues = read_word_sets("after")
    # A unit, such as 蚊 or 年, is too strong a cue to be overruled.
    strong = cues["amount"] | cues["money"] | cues["label"] | cues["year"] | cues["date"]
    classifiers = cues["classifier"] - strong - set("百千多幾點度秒歲倍折")
    listed = frozenset().union(*cues.values())
    totals: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    for line in lines:
        totals.update(_EVERY_PAIR.findall(line))
        counted.update(_COUNTED_PAIR.findall(line))
    return {
        word
        for word in load_shipped_words(YUE_HK.language)
        if word[0] in classifiers
        and word not in listed
        and totals[word] >= MIN_WORD_COUNT
        and counted[word] <= MAX_SHARE_AFTER_NUMBER * totals[word]
    }


def find_year_examples(lines: Iterable[str]) -> Iterator[YearExample]:
    """Yield each number before 年 that is plainly a year or plainly a length of time."""
    for line in lines:
        for match in _YEARS.finditer(line):
            before = line[max(0, match.start() - 3) : match.start()].rstrip()[-2:]
            yield YearExample(before, line[match.end() : match.end() + 2], not match["year"])


def find_duration_cues(examples: list[YearExample], side: str) -> set[str]:
    """Return the words on one side ("before" or "after") that nearly always go with a duration."""
    words = load_shipped_words(YUE_HK.language)
    totals = Counter(getattr(example, side) for example in examples)
    durations = Counter(getattr(example, side) for example in examples if example.is_duration)
    return {
        word
        for word, count in durations.items()
        if _HAN_PAIR.fullmatch(word)
        and word in words
        and count >= max(MIN_DURATION_COUNT, MIN_DURATION_SHARE * totals[word])
    }


def print_held_out_accuracy(lines: list[str]) -> None:
    """Learn the duration cues from four lines in five, and print how they do on the fifth."""
    train = list(find_year_examples(line for index, line in enumerate(lines) if index % 5))
    test = list(find_year_examples(lines[::5]))
    before = find_duration_cues(train, "before")
    after = find_duration_cues(train, "after")
    cued = [example for example in test if example.before in before or example.after in after]
    right = sum(example.is_duration for example in cued)
    durations = sum(example.is_duration for example in test)
    print(f"precision {right / len(cued):.1%}, recall {right / durations:.1%} of {durations:,}")


def write_cues(side: str, cues: dict[str, set[str]]) -> None:
    """Write one side's cues, less those that would hide a cue of the edited list."""
    listed = frozenset().union(*read_word_sets(side).values())
    lines = [
        "# Learned by tools/tables/number_cues.py. Put your own cues in the list without _learned."
    ]
    lines.append("label\twords")
    for label, words in cues.items():
        kept = sorted(words - listed)
        if side == "before":
            kept = [word for word in kept if word[-1] not in listed]
        elif label == "duration":
            kept = [word for word in kept if word[:2] not in listed]
        lines += [
            f"{label}\t{' '.join(kept[start : start + 30])}" for start in range(0, len(kept), 30)
        ]
    (FOLDER / "lists" / f"{side}_learned.tsv").write_text("\n".join(lines) + "\n", "utf-8")


def main() -> None:
    """Learn the cues, or with --held-out only score them."""
    parser = argparse.ArgumentParser(description="Learn the cue words that classify numbers.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--held-out", action="store_true")
    arguments = parser.parse_args()
    lines = read_lines(arguments.data)
    if arguments.held_out:
        print_held_out_accuracy(lines)
        return
    examples = list(find_year_examples(lines))
    durations = {f"年{word}" for word in find_duration_cues(examples, "after")}
    write_cues("before", {"about": find_duration_cues(examples, "before")})
    write_cues("after", {"duration": durations, "other": find_uncounted_words(lines)})


if __name__ == "__main__":
    main()
