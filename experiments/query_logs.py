"""The papers' experiments on text, in docs/results.md.

Usage: python -m experiments.query_logs DATA [NAME...], where a name is one of the functions in
`main`.
"""

import os
import random
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lmforge import api
from lmforge.cli.console import step
from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.han import split_mixed_tokens
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.session import open_stage_cache
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.history_probs import estimate_by_chain_rule
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.iterative import prune
from lmforge.ngram.pruning.stolcke import prune_by_entropy
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.prepare import prepare
from lmforge.pipeline.text_table import TRAIN
from lmforge.recipe import parse_recipe
from lmforge.report.query_profile import KINDS, profile_queries
from tools.doc_tables import ROOT, read_nonempty_lines, update_doc_table

TESTED = 10_000  # queries of each locale, as in the paper
KEPT = 20_000  # n-grams above the unigrams, in each pruned model of the locale matrix
Log = Counter[str]  # of queries as tokens between spaces


def queries(data: Path) -> None:
    """Language shares and lengths, as a build's report takes them."""
    logs = {
        "Hong Kong, trending": {"path": "hk_trends_train.tsv", "column": 1},
        "mainland, Sogou": {"path": "sogou_counts.tsv.gz", "column": 1, "count_column": 2},
    }
    with open_stage_cache(progress=step) as stages:
        corpus = prepare(stages, parse_recipe({"sources": logs}, "logs", data / "queries"))
        found = {
            name: profile_queries(*source.log, source.stats.occurrences[TRAIN], [])
            for name, source in corpus.sources.items()
        }
    shares = [
        [name, *(f"{100 * each['kinds'][kind] / each['sampled']:.1f}" for kind in KINDS)]
        for name, each in found.items()
    ]
    paper = [["Hong Kong, the paper", 60.8, 34.8, "", 2.9, 1.5]]
    paper += [["mainland, the paper", 84.7, 11.6, "", 1.2, 2.5]]
    update_doc_table(
        "languages", ["% of queries", *KINDS], [shares[0], paper[0], shares[1], paper[1]]
    )
    lengths = [
        [name, each["means"]["Chinese"], f"{100 * sum(counts[1:4]) / sum(counts):.0f}"]
        for name, each in found.items()
        for counts in [each["lengths"]["Chinese"]]
    ]
    headers = ["Chinese queries", "mean characters", "% of 2 to 4 characters"]
    update_doc_table(
        "lengths", headers, [lengths[0], ["Hong Kong, the paper", 3.65, "over 75"], lengths[1]]
    )


def orders(_: Path) -> None:
    paper = {3: (69.3, 56.6), 4: (66.1, 52.1), 5: (66.0, 51.3), 6: (66.1, 51.2)}
    recipe, sizes = ROOT / "recipes/sogou.toml", (70_000, 490_000)
    rows = api.sweep(recipe, ROOT / "build/sogou-sweep", orders=list(paper), sizes=sizes)
    update_doc_table(
        "orders",
        ["order", *(f"{size:,} n-grams" for size in sizes), "the paper, 10M", "the paper, 70M"],
        (
            [order, *(f"{row['perplexity']:.1f}" for row in rows if row["order"] == order), *theirs]
            for order, theirs in paper.items()
        ),
    )


def sizes(_: Path) -> None:
    asked = (200_000, 500_000, 2_000_000, 6_000_000)
    rows = api.sweep(ROOT / "recipes/hk.toml", ROOT / "build/hk-sweep", sizes=asked, progress=step)
    keys = ("graph_megabytes", "perplexity", "typed_error_rate", "error_rate", "webscore")
    update_doc_table(
        "sizes",
        [
            *("n-grams", "graph MB", "perplexity", "errors % from Jyutping"),
            *("simulated errors %", "simulated WebScore at 1"),
        ],
        ([f"{row['ngrams']:,}", *(f"{row[key]:.1f}" for key in keys)] for row in rows),
    )


def smoothing(data: Path) -> None:
    train, test = _split(_sogou(data, "cmn-CN"))
    text = _sentences(train)
    held = _sentences(test, text.vocabulary)

    def row(name: str, model: NgramModel, *paper: object) -> list[object]:
        tally = measure_perplexity(model, held)
        hits = "/".join(f"{100 * ratio:.0f}" for ratio in reversed(tally.hit_ratios))
        return [name, f"{model.size:,}", f"{tally.perplexity:.1f}", hits, *paper]

    trigrams, _ = estimate(text, 3, "katz")
    pruned = prune_by_entropy(trigrams, estimate_by_chain_rule(trigrams), 50_000)
    cut, _ = estimate(text, 5, "katz", None, (1, 1, 2, 2, 2))
    update_doc_table(
        "hit-ratios",
        ["Katz model", "n-grams", "perplexity", "hit ratios", "the paper's three figures"],
        [
            row("3-gram, pruned by entropy", pruned, "15M; 190; 47/93/100"),
            row("3-gram", trigrams, "7.7B; 132; 97/99/100"),
            row("5-gram, cut-offs 1-1-2-2-2", cut, "12.7B; 108; 77/88/97/99/100"),
        ],
    )
    rows, kept = [], (300_000, 100_000, 30_000)
    for method in ("katz", "kneser-ney", "tuned"):
        model, history_probs = estimate(text, 4, method)
        plain = [prune_by_entropy(model, estimate_by_chain_rule(model), size) for size in kept]
        refitted = [prune(model, history_probs, size) for size in kept]
        for how, models in (("plain entropy", plain), ("as in a build", refitted)):
            figures = (
                f"{measure_perplexity(each, held).perplexity:.1f}" for each in (model, *models)
            )
            rows.append([f"`{method}`", how, *figures])
    headers = ["smoothing", "pruning", f"unpruned, {model.size:,}", *(f"{n:,}" for n in kept)]
    update_doc_table("katz", headers, rows)


def locales(data: Path) -> None:
    trends = Counter(
        row.split("\t")[0] for row in read_nonempty_lines(data / "queries/hk_trends_train.tsv")
    )
    later = Counter(read_nonempty_lines(data / "queries/hk_trends_test.txt"))
    logs = {
        "Hong Kong": (_tokenized(trends, "yue-HK"), _tokenized(later, "yue-HK")),
        "mainland": _split(_sogou(data, "yue-HK")),
        "English": _split(
            _tokenized(Counter(read_nonempty_lines(data / "queries/english.txt.gz")), "yue-HK")
        ),
    }
    trains = {name: train for name, (train, _) in logs.items()}
    trains["pooled"] = sum(trains.values(), Log())
    vocabulary = _sentences(trains["pooled"]).vocabulary
    tests = [_sentences(test, vocabulary) for _, test in logs.values()]
    rows = []
    for name, train in trains.items():
        own = _sentences(train).vocabulary
        oovs = (_oov_rate(test, own) for _, test in logs.values())
        model, history_probs = estimate(_sentences(train, vocabulary), 4)
        models = model, prune(model, history_probs, len(vocabulary) + KEPT)
        cells = (
            (f"{measure_perplexity(each, test).perplexity:,.0f}" for test in tests)
            for each in models
        )
        rows.append([name, " / ".join(oovs), *map(" / ".join, cells)])
    update_doc_table("locales", ["trained on", "OOV %", "perplexity", "perplexity, pruned"], rows)


def _sogou(data: Path, locale: str) -> Log:
    rows = (
        row.rsplit("\t", 1) for row in read_nonempty_lines(data / "queries/sogou_counts.tsv.gz")
    )
    return _tokenized({query: int(count) for query, count in rows}, locale)


def _tokenized(raw: Mapping[str, int], locale: str) -> Log:
    log = Log()
    for spoken, count in zip(api.normalizer(locale).spoken_each(raw), raw.values(), strict=True):
        if isinstance(spoken, str):
            log[" ".join(split_mixed_tokens(spoken))] += count
    return log


def _split(log: Log) -> tuple[Log, Log]:
    """Test queries are occurrences drawn at random, so a common query is on both sides."""
    test = Counter(random.Random(0).sample(list(log), TESTED, counts=list(log.values())))
    return log - test, test


def _sentences(log: Log, vocabulary: Vocabulary | None = None) -> Sentences:
    return encode([Batch.of(list(log), np.array(list(log.values())) * COUNT_SCALE)], vocabulary)


def _oov_rate(log: Log, vocabulary: Vocabulary) -> str:
    unknown = [word not in vocabulary for query in log.elements() for word in query.split()]
    return f"{100 * np.mean(unknown):.1f}"


def main(data: str, *only: str) -> None:
    os.environ["LMFORGE_DATA"] = str(Path(data).resolve())
    for experiment in (queries, orders, smoothing, locales, sizes):
        if experiment.__name__ in only or not only:
            experiment(Path(data).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
