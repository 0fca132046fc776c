"""How well the text commands do on labelled public data, for docs/results.md.

Usage: python -m experiments.text_accuracy DATA
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import opencc
import pypinyin
import ToJyutping
from rapidfuzz.distance import Levenshtein

from lmforge import api
from lmforge.core.han import HAN, is_han
from lmforge.core.locale import get_locale
from lmforge.normalize.script.variants import canonicalize_variants
from tools.doc_tables import ROOT, read_nonempty_lines, update_doc_table, write_lines

WORK = ROOT / "build/text-accuracy"
TEST_PARAGRAPHS = 1000  # the last ones of the People's Daily
TARGET_MARK = "▁"  # stands on both sides of the character whose reading is tested

Row = tuple[str, str, str]  # what is measured, the result, and a figure to set beside it


def run_command(arguments: str, lines: Iterable[str]) -> list[str]:
    """Return the lines that a text command writes for these."""
    command = [sys.executable, "-m", "lmforge", *arguments.split()]
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    return done.stdout.split("\n")[:-1]


def read_column(path: Path, index: int = 0) -> list[str]:
    return [line.split("\t")[index] for line in read_nonempty_lines(path)]


def format_percent(part: float, whole: float, digits: int = 1) -> str:
    return f"{100 * part / whole:.{digits}f}%"


def score_characters(references: Sequence[str], hypotheses: Sequence[str]) -> str:
    """Return the error rate of the Han characters. Variants of one character count as equal."""
    locale = get_locale("yue-HK")

    def characters(text: str) -> str:
        return canonicalize_variants("".join(filter(is_han, text)), locale)

    wanted = list(map(characters, references))
    errors = sum(map(Levenshtein.distance, wanted, map(characters, hypotheses)))
    return format_percent(errors, sum(map(len, wanted)), 2)


def measure_script(data: Path) -> Iterator[Row]:
    simplify = opencc.OpenCC("t2s").convert
    plain_conversion = opencc.OpenCC("s2hk").convert
    for name, file in (
        ("Cantonese", "cantonese_sentences.txt"),
        ("street names", "hk_streets.tsv"),
    ):
        right = sorted(set(read_column(data / "gold" / file)))
        for change, given in (("changed", right), ("not restored", list(map(simplify, right)))):
            ours = score_characters(right, run_command("normalize --script-only", given))
            theirs = score_characters(right, list(map(plain_conversion, given)))
            yield f"script, {name}: characters {change}", ours, f"OpenCC: {theirs}"


def measure_urls(data: Path) -> Iterator[Row]:
    path = data / "gold/domains_test.tsv"
    spoken = run_command("normalize", (f"{name}.com" for name in read_column(path)))
    wanted = [f"{words.lower()} dot com" for words in read_column(path, 1)]
    right = sum(map(str.__eq__, spoken, wanted))
    yield f"{len(wanted):,} domain names split exactly", format_percent(right, len(wanted)), ""


def measure_readings(
    path: Path, locale: str, peer_name: str, peer: Callable[[str], list[str | None]]
) -> Row:
    """Return how often a marked character gets an accepted reading. `peer` reads each character."""
    marked = read_column(path)
    texts = [text.replace(TARGET_MARK, "") for text in marked]
    lines = run_command(f"pronounce --locale {locale}", texts)
    ours = 0
    theirs = 0
    for text, line, labels in zip(marked, lines, read_column(path, 1), strict=True):
        before = text.partition(TARGET_MARK)[0]
        accepted = labels.replace("u:", "v").split("/")
        readings = re.findall(f"[{HAN}]/(\\S+)", line)
        place = sum(map(is_han, before))
        ours += place < len(readings) and readings[place] in accepted
        theirs += peer(text.replace(TARGET_MARK, ""))[len(before)] in accepted
    beside = f"{peer_name}: {format_percent(theirs, len(texts))}"
    return (
        f"{len(texts):,} hard characters read right, {locale}",
        format_percent(ours, len(texts)),
        beside,
    )


def read_jyutping(text: str) -> list[str | None]:
    return [reading for _, reading in ToJyutping.get_jyutping_list(text)]


def read_pinyin(text: str) -> list[str | None]:
    return pypinyin.lazy_pinyin(text, pypinyin.TONE3, errors=list, neutral_tone_with_five=True)


def split_clauses(paragraphs: Iterable[str]) -> list[list[str]]:
    """Return each run of words that are wholly Han."""
    clauses: list[list[str]] = [[]]
    for word in " | ".join(paragraphs).split():
        if all(map(is_han, word)):
            clauses[-1].append(word)
        elif clauses[-1]:
            clauses.append([])
    return list(filter(None, clauses))


def locate_words(words: Iterable[str]) -> Iterator[tuple[int, str]]:
    offset = 0
    for word in words:
        yield offset, word
        offset += len(word)


def measure_mandarin(data: Path) -> Iterator[Row]:
    """Yield the errors of segmenting and of decoding Pinyin, learning from the same newspaper."""
    paragraphs = read_nonempty_lines(data / "text/zh_peoples_daily_words.txt.gz")
    training = split_clauses(paragraphs[:-TEST_PARAGRAPHS])
    test = split_clauses(paragraphs[-TEST_PARAGRAPHS:])
    texts = ["".join(clause) for clause in test]

    counts = Counter(word for clause in training for word in clause)
    write_lines(WORK / "words.tsv", (f"{word}\t{count}" for word, count in counts.items()))
    found = run_command(f"tokenize --units word --locale cmn-CN --words {WORK}/words.tsv", texts)
    missed = sum(
        len(set(locate_words(clause)).difference(locate_words(line.split())))
        for clause, line in zip(test, found, strict=True)
    )
    rate = format_percent(missed, sum(map(len, test)))
    yield "People's Daily words missed by the segmenter", rate, "Pinyin paper: 3.8%"

    write_lines(WORK / "news.txt", map("".join, training))
    recipe = ['locale = "cmn-CN"', "[sources.news]", 'path = "news.txt"', "prose = true"]
    write_lines(WORK / "news.toml", recipe)
    api.build(WORK / "news.toml", WORK / "news")
    syllables = (" ".join(filter(None, read_pinyin(text))) for text in texts)
    decoded = run_command(f"decode {WORK}/news --syllables", syllables)
    rate = format_percent(sum(map(Levenshtein.distance, texts, decoded)), sum(map(len, texts)))
    what = "characters wrong from tonal Pinyin, with one month of the People's Daily"
    yield what, rate, "Pinyin paper, with six years: 3.2%"


def main(folder: str) -> None:
    data = Path(folder).resolve()
    rows = [
        *measure_script(data),
        *measure_urls(data),
        measure_readings(data / "gold/jyutping.tsv", "yue-HK", "ToJyutping", read_jyutping),
        measure_readings(data / "gold/pinyin_test.tsv", "cmn-CN", "pypinyin", read_pinyin),
        *measure_mandarin(data),
    ]
    update_doc_table("text-accuracy", ["what", "lmforge", "beside"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
