"""Learn when 既, 左, 野 and the like stand for 嘅, 咗, 嘢: python -m tools.tables.homophones DATA

Each use of a Cantonese character is a positive example. A use of its homophone is a negative one,
but only as far as its writer can be trusted, since the homophone may be a stand-in there too. The
likelihood allows for that, so forum text serves as training text, and
the likeliest stand-ins are left out altogether. One line in twenty is held out, and the figures on
those are printed at the end.
"""

import gzip
import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import opencc
import pycantonese

from lmforge.core.arrays import Int64s
from lmforge.core.han import is_han
from lmforge.core.locale import YUE_HK
from lmforge.normalize.batches import JoinedLines
from lmforge.normalize.script.classifier import WEIGHT_UNIT
from lmforge.normalize.script.homophones import (
    FEATURES,
    MEANT_BY_TYPED,
    MIN_LOG_ODDS,
    NEAR_TEMPLATES,
    compute_margins,
    extract_contexts,
    fold_homophones,
    restore_homophones_each,
)
from lmforge.normalize.script.stand_ins import replace_stand_ins
from lmforge.normalize.script.variants import TABLES, canonicalize_variants
from tools.tables.person_names import read_names
from tools.tables.script import (
    Example,
    checksum,
    fit,
    format_weights,
    read_column,
    read_pycantonese,
)

EITHER_SPELLING = re.compile(f"[{''.join([*MEANT_BY_TYPED, *MEANT_BY_TYPED.values()])}]")
HANSARD_TEST_LINES = 5000  # at its end
MAX_EXAMPLES = 20_000  # of one character in one source; more are sampled
MAX_SAMPLED_WEIGHT = 3  # so that the encyclopaedia does not drown everyday text
# A neighbour settles a homophone if the pair is this common, and this seldom restored.
MIN_SETTLING_USES = 30
MAX_SETTLED_SHARE = 0.015
CAREFUL_POST_NOISE = 0.15  # in a post that has the Cantonese character too
SUSPECT_MARGIN = 1.0  # nats above the threshold, at which a typed homophone is no evidence at all
MIN_SUSPECT_NOISE = 0.05
FOLD_SIZE = 50  # examples in a row, which often come from one post


class Source(NamedTuple):
    """How far one kind of text counts, and how often its writers type a homophone as a stand-in."""

    weight: float
    noise: float


SOURCES = {
    "queries": Source(weight=3, noise=0),
    "titles": Source(weight=3, noise=0),
    "names": Source(weight=0.5, noise=0),
    "words": Source(weight=2, noise=0),
    "mainland": Source(weight=1, noise=0),
    "hansard": Source(weight=1, noise=0),
    "conversation": Source(weight=2, noise=0.01),
    "spoken": Source(weight=2, noise=0.08),
    "forums": Source(weight=2, noise=0.9),
    "wikipedia": Source(weight=0.5, noise=0.003),
}


class Line(NamedTuple):
    """A sentence or clause, with the name of its source and the post or paragraph that holds it."""

    source: str
    text: str
    post: str


def make_names(names: list[str], titles: list[str]) -> Iterator[str]:
    """Yield synthetic names with the surnames 黎 and 左, alone and after other names' words.

    One in five keeps its own surname too, as a married woman's name does.
    """
    draw = random.Random(0)
    for name in names:
        given = name if draw.random() < 0.2 else name[1:]
        yield draw.choice(["", draw.choice(titles)]) + draw.choice("黎黎左") + given


def read_sources(data: Path) -> dict[str, list[str]]:
    """Return the posts, paragraphs, queries or words of each source, in Traditional."""
    simplified = [
        *read_column(data / "queries/shopping.txt.gz"),
        *read_column(data / "queries/video.txt.gz"),
        *read_column(data / "text/zh_peoples_daily_words.txt.gz")[:-1000],
    ]
    mainland = (text.replace(" ", "") for text in simplified if EITHER_SPELLING.search(text))
    titles = read_column(data / "documents/yue_wikipedia.tsv.gz", 1)
    utterances = pycantonese.hkcancor().utterances()
    return {
        "queries": read_column(data / "queries/hk_trends_train.tsv"),
        "titles": titles,
        "names": list(make_names(read_names(data), titles)),
        "words": read_pycantonese(data, "rime_cantonese/chars_to_jyutping.json"),
        "mainland": list(map(opencc.OpenCC("s2hk").convert, mainland)),
        "hansard": read_column(data / "text/zh_legco.txt.gz")[:-HANSARD_TEST_LINES],
        "conversation": ["".join(token.word for token in each.tokens) for each in utterances],
        "spoken": read_pycantonese(data, "ctcpc/sents.json"),
        "forums": read_column(data / "text/yue_lihkg.txt.gz")
        + read_column(data / "text/yue_openrice.txt.gz"),
        "wikipedia": read_column(data / "text/yue_wikipedia.txt.gz")[::2],
    }


def read_lines(data: Path) -> list[Line]:
    """Return the distinct lines that have either spelling. Half are cut as short as queries."""
    lines: dict[str, Line] = {}
    for source, posts in read_sources(data).items():
        for typed_post in filter(EITHER_SPELLING.search, posts):
            post = canonicalize_variants(typed_post, YUE_HK)
            if source == "forums":
                [post] = replace_stand_ins([post], YUE_HK)
            ends = "[。！？；]" if checksum(post) % 2 else "[。！？；，、,!?]"
            for text in filter(EITHER_SPELLING.search, map(str.strip, re.split(ends, post))):
                lines.setdefault(text, Line(source, text, post))
    return list(lines.values())


def is_held_out(line: Line) -> bool:
    """Return whether a line is held out. Words and queries are too few to spare."""
    return line.source not in ("words", "queries") and checksum(line.post) // 2 % 20 == 0


def find_either_spelling(joined: JoinedLines) -> Int64s:
    """Return the position of each homophone, and of each character that one stands for."""
    return np.array([match.start() for match in EITHER_SPELLING.finditer(joined.text)])


def make_examples(lines: list[Line]) -> Iterator[tuple[str, Example]]:
    """Yield each example, with the homophone whose classifier it trains."""
    totals = Counter((line.source, c) for line in lines for c in EITHER_SPELLING.findall(line.text))
    joined = JoinedLines([line.text for line in lines])
    contexts = iter(extract_contexts(joined, find_either_spelling(joined)))
    for number, (source, text, post) in enumerate(lines):
        for match, context in zip(EITHER_SPELLING.finditer(text), contexts, strict=False):
            typed = fold_homophones(match[0])
            meant = MEANT_BY_TYPED[typed]
            stride = 1 + totals[source, match[0]] // MAX_EXAMPLES
            if number % stride:
                continue
            features = FEATURES.name(context)
            if typed != "係":
                del features[len(NEAR_TEMPLATES) :]
            weight = SOURCES[source].weight * min(stride, MAX_SAMPLED_WEIGHT)
            noise = SOURCES[source].noise
            if match[0] == meant:
                yield typed, Example(features, 1, weight)
            elif meant in post:
                yield typed, Example(features, 0, weight, min(noise, CAREFUL_POST_NOISE))
            else:
                yield typed, Example(features, 0, weight, noise)


def drop_suspects(examples: list[Example], typed: str) -> list[Example]:
    """Return the examples, less the homophones that are very probably stand-ins.

    A classifier would learn those by heart, as exceptions. So each half of the examples is judged
    by a classifier of the other half. Sources that have few stand-ins lose nothing.
    """
    halves: tuple[list[Example], list[Example]] = ([], [])
    for index, example in enumerate(examples):
        halves[index // FOLD_SIZE % 2].append(example)
    kept = []
    for judged, training in (halves, halves[::-1]):
        weights = {name: weight for name, (weight,) in fit(training, 2).items()}
        for example in judged:
            log_odds = WEIGHT_UNIT * sum(weights.get(name, 0) for name in example.features)
            is_trusted = example.noise < MIN_SUSPECT_NOISE
            if is_trusted or log_odds < MIN_LOG_ODDS[typed] + SUSPECT_MARGIN:
                kept.append(example)
    return kept


def write_settling_neighbors(lines: list[Line]) -> None:
    """Write the neighbours beside which a homophone nearly always stays, so needs no classifier."""
    uses = Counter[tuple[str, int, str]]()
    restored = Counter[tuple[str, int, str]]()
    joined = JoinedLines([fold_homophones(line.text) for line in lines])
    positions = find_either_spelling(joined)
    margins = compute_margins(extract_contexts(joined, positions))
    for position, margin in zip(positions.tolist(), margins, strict=True):
        keys = [(joined.text[position], side, joined.text[position + side]) for side in (-1, 1)]
        uses.update(keys)
        if margin > 0:
            restored.update(keys)
    settling = defaultdict(list)
    for (typed, side, neighbor), count in sorted(uses.items()):
        is_settled = restored[typed, side, neighbor] <= MAX_SETTLED_SHARE * count
        if is_han(neighbor) and count >= MIN_SETTLING_USES and is_settled:
            settling[typed, side].append(neighbor)
    rows = ["# Learned: a homophone, and the characters before and after it that settle it."]
    rows += (f"{c}\t{''.join(settling[c, -1])}\t{''.join(settling[c, 1])}" for c in MEANT_BY_TYPED)
    Path(str(TABLES / "homophone_neighbors.tsv")).write_text("\n".join(rows) + "\n", "utf-8")


def report(held_out: list[Line]) -> None:
    """Print the share of each character that is restored, or changed, in each source's text.

    A changed homophone is an error only where the source's writers type no stand-ins.
    """
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    changed: dict[str, Counter[str]] = defaultdict(Counter)
    texts = [line.text for line in held_out]
    typed = list(map(fold_homophones, texts))
    results = (restore_homophones_each(given, YUE_HK) for given in (typed, texts))
    for (source, text, _), all_typed, from_typed, from_written in zip(
        held_out, typed, *results, strict=True
    ):
        for match in EITHER_SPELLING.finditer(text):
            result = from_written if match[0] in MEANT_BY_TYPED else from_typed
            totals[source][match[0]] += 1
            changed[source][match[0]] += int(result[match.start()] != all_typed[match.start()])
    for source, counts in totals.items():
        for verb, characters in (
            ("restored", MEANT_BY_TYPED.values()),
            ("changed", MEANT_BY_TYPED),
        ):
            cells = [f"{c} {changed[source][c]}/{counts[c]}" for c in characters if counts[c]]
            print(f"{source}, {verb}: {', '.join(cells) or 'none to count'}")


def main(data: Path) -> None:
    """Write the classifiers from the folder of public data, and print the held-out figures."""
    lines = read_lines(data)
    examples = defaultdict(list)
    training = [line for line in lines if not is_held_out(line)]
    for typed, example in make_examples(training):
        examples[typed].append(example)
    weights = {typed: fit(drop_suspects(examples[typed], typed), 2) for typed in MEANT_BY_TYPED}
    rows = (format_weights(typed, each) for typed, each in weights.items())
    packed = gzip.compress("".join(rows).encode(), mtime=0)
    Path(str(TABLES / "homophone_weights.tsv.gz")).write_bytes(packed)
    write_settling_neighbors([line for line in training if line.source != "wikipedia"])
    report([line for line in lines if is_held_out(line)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
