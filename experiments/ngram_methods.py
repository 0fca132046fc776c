"""Smoothing, pruning and interpolation, each against its textbook forms, for docs/results.md.

Usage: python -m experiments.ngram_methods DATA

Text is cut into Han characters, words and digits without the normaliser, so that a change to
that moves none of these figures.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xopen import xopen

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.han import HAN
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.history_probs import estimate_by_chain_rule, estimate_stationary
from lmforge.ngram.mixing.whole import mix_models
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.iterative import prune
from lmforge.ngram.pruning.stolcke import prune_by_entropy
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from tools.doc_tables import update_doc_table

ORDER = 4
PRUNED_SIZES = (300_000, 100_000)
_TOKEN = re.compile(f"[{HAN}]|[a-z]+|[0-9]")


class HeldOut(NamedTuple):
    dev: Sentences
    test: Sentences


def read_corpus(path: Path) -> list[str]:
    """Return every line, even one with the mark of a lost character, as crawled text has."""
    with xopen(path, encoding="utf-8") as file:
        return file.read().rstrip("\n").split("\n")


def tokenize(text: str) -> str:
    return " ".join(_TOKEN.findall(text.lower()))


def to_sentences(texts: Iterable[str], counts: Iterable[int] | None = None) -> Sentences:
    """Return the distinct texts with their counts, less those that have no token or no count."""
    totals = Counter(texts) if counts is None else Counter(dict(zip(texts, counts, strict=True)))
    del totals[""]
    totals = +totals
    return encode([Batch.of(totals, [int(count) * COUNT_SCALE for count in totals.values()])])


def format_perplexity(model: NgramModel, text: Sentences) -> str:
    return f"{measure_perplexity(model, text).perplexity:.2f}"


def load_prose(data: Path) -> tuple[Sentences, HeldOut]:
    """Return a tenth of the distinct sentences of Wikipedia and the Hansard, and 10,000 others."""
    files = ("yue_wikipedia.txt.gz", "zh_legco.txt.gz")
    text = "。".join(line for file in files for line in read_corpus(data / "text" / file))
    distinct = sorted(set(re.split("[。！？；]", text)))
    order = np.random.default_rng(0).permutation(len(distinct))
    parts = np.split(order[: 10_000 + len(order) // 10], [5000, 10_000])
    dev, test, training = (to_sentences(tokenize(distinct[n]) for n in part) for part in parts)
    return training, HeldOut(dev, test)


def compare_smoothings(training: Sentences, sets: dict[str, HeldOut]) -> Iterator[list[str]]:
    models = [estimate(training, ORDER, name)[0] for name in ("katz", "kneser-ney", "tuned")]
    for name, held_out in sets.items():
        fitted, _ = estimate(training, ORDER, "tuned", held_out.dev)
        yield [name, *(format_perplexity(model, held_out.test) for model in (*models, fitted))]


def measure_smoothing(data: Path, prose: Sentences, other_prose: HeldOut) -> None:
    log: Counter[str] = Counter()
    for line in read_corpus(data / "queries/sogou_counts.tsv.gz"):
        query, _, count = line.rpartition("\t")
        log[tokenize(query)] += int(count)
    queries = list(log)
    counts = np.array(list(log.values()))

    random = np.random.default_rng(0)
    fate = random.choice(3, len(queries), p=[0.96, 0.02, 0.02])  # logged, or new in dev or test
    new = HeldOut(*(to_sentences(queries, fate == part) for part in (1, 2)))
    kept, *later = random.multinomial(counts * (fate == 0), [0.94, 0.03, 0.03]).T
    traffic = HeldOut(*(to_sentences(queries, part) for part in later))
    logs = {
        "log": kept,
        "log, counts times 5": np.where(kept, 5 * kept + random.integers(-2, 3, len(kept)), 0),
        "log, cut at count 5": np.where(kept >= 5, kept, 0),
    }
    rows = [["prose", *row] for row in compare_smoothings(prose, {"prose": other_prose})]
    for name, logged in logs.items():
        sets = {"later traffic": traffic, "new queries": new}
        rows += ([name, *row] for row in compare_smoothings(to_sentences(queries, logged), sets))
    methods = ["`katz`", "`kneser-ney`", "`tuned`", "`tuned --dev`"]
    update_doc_table("smoothing", ["training text", "test text", *methods], rows)


def measure_pruning(prose: Sentences, held_out: HeldOut) -> None:
    textbook, _ = estimate(prose, ORDER, "kneser-ney")
    tuned, counted = estimate(prose, ORDER, "tuned", held_out.dev)
    methods = {
        "Kneser-Ney, then `prune --no-refit`": (
            prune_by_entropy,
            textbook,
            estimate_by_chain_rule(textbook),
        ),
        "Kneser-Ney, then `prune`": (prune, textbook, estimate_stationary(textbook)),
        "`train --dev DEV --size N`": (prune, tuned, counted),
    }
    rows = []
    for name, (method, model, history_probs) in methods.items():
        models = [model, *(method(model, history_probs, size) for size in PRUNED_SIZES)]
        rows.append([name, *(format_perplexity(each, held_out.test) for each in models)])
    sizes = (f"{size:,}" for size in PRUNED_SIZES)
    update_doc_table("pruning", ["method", f"all {textbook.size:,} n-grams", *sizes], rows)


def measure_mixing(data: Path, prose: Sentences) -> None:
    def read_queries(name: str, column: int = 0) -> Sentences:
        lines = read_corpus(data / name)
        return to_sentences(tokenize(line.split("\t")[column]) for line in lines)

    titles = read_queries("documents/yue_wikipedia.tsv.gz", 1)
    texts = [read_queries("queries/hk_trends_train.tsv"), titles, prose]
    models = [estimate(text, ORDER)[0] for text in texts]
    dev = read_queries("queries/hk_trends_dev.txt")
    test = read_queries("queries/hk_trends_test.txt")
    rows = []
    for name in ("linear", "bayesian"):
        mixed = mix_models(models, None, dev, bayesian=name == "bayesian")
        weights = ", ".join(f"{prior:.2f}" for prior in mixed.interpolation.priors)
        power = f"{mixed.interpolation.power:.2f}"
        rows.append([f"`{name}`", weights, power, format_perplexity(mixed.model, test)])
    update_doc_table("mixing", ["interpolation", "weights", "power", "perplexity"], rows)


def main(folder: str) -> None:
    data = Path(folder)
    prose, held_out = load_prose(data)
    measure_smoothing(data, prose, held_out)
    measure_pruning(prose, held_out)
    measure_mixing(data, prose)


if __name__ == "__main__":
    main(*sys.argv[1:])
