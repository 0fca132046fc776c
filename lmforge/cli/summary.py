"""The short summary that a build prints."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lmforge.cli.console import figure, print_table
from lmforge.core.drops import describe_drops
from lmforge.pipeline.report import TRAINING_SAMPLE, Report


def print_summary(report: Report, folder: Path) -> None:
    print()
    _print_sources(report)
    model = report["model"]
    size, unpruned = sum(model["ngrams"]), sum(model["unpruned_ngrams"])
    pruned = f", pruned from {unpruned:,}" if size < unpruned else ""
    print(f"\n{len(model['ngrams'])}-gram {model['units']} model: {size:,} n-grams{pruned}")
    print(f"{model['words']:,} words, {report['without_readings']['count']:,} with no reading")
    if len(report["sources"]) > 1 and not model["dev_sentences"]:
        print("There is no dev text, so no weight was fitted.")
    if report["perplexity"]:
        print()
        _print_perplexities(report)
    if report["recognition"]["tests"]:
        print("\nMixed error rate in %, decoding from syllables, and through simulated noise:")
        _print_recognition(report)
    if report["speech"] and report["speech"]["tests"]:
        print()
        _print_speech(report["speech"])
    if TRAINING_SAMPLE in report["perplexity"]:
        print("\nThe model has seen the training sample, which flatters it. Give it test text.")
    print(f"\n{folder}: lm.arpa, lexicon.txt, graphs/ (G.fst, L.fst, LG.fst), report.html")


def _print_sources(report: Report) -> None:
    def rows() -> Iterator[list[str]]:
        for name, source in report["sources"].items():
            counts = [figure(source.get(key), 0) for key in ("records", "kept", "distinct")]
            dropped = describe_drops(Counter(source.get("dropped", {})))
            yield [name, *counts, f"{source['weight']:.3f}", dropped and f"({dropped})"]

    print_table(["source", "records", "kept", "distinct", "weight", "dropped"], rows())


def _print_perplexities(report: Report) -> None:
    tests = report["perplexity"]
    rows = [
        [
            name,
            figure(test["sentences"], 0),
            figure(test["perplexity"]),
            f"{test['oov_rate']:.2%}",
            "/".join(f"{100 * ratio:.0f}" for ratio in test["hit_ratios"]),
            *map(figure, test["rescoring"].values()),
        ]
        for name, test in tests.items()
    ]
    second = [f"rescoring: {name}" for name in next(iter(tests.values()))["rescoring"]]
    second[1:] = (name.removeprefix("rescoring: ") for name in second[1:])
    print_table(["test set", "sentences", "perplexity", "OOV", "hits % by order", *second], rows)
    for name, test in tests.items():
        if len(alone := test.get("sources", {})) > 1:
            each = ", ".join(f"{source} {figure(value)}" for source, value in alone.items())
            print(f"{name}, by each source alone: {each}")
        if dropped := test.get("dropped"):
            print(f"{name}, dropped: {describe_drops(Counter(dropped))}")


def _print_recognition(report: Report) -> None:
    rows = []
    for name, test in report["recognition"]["tests"].items():
        typed, noisy = test["typed"], test["simulated"]
        row = {"test set": name, "unigrams alone": figure(typed["unigram_error_rate"])}
        row["first pass"] = figure(typed["first_pass_error_rate"])
        if report["model"]["rescoring"]:
            row["rescored"] = figure(typed["error_rate"])
        row["simulated"] = figure(noisy["error_rate"])
        if "webscore" in typed:
            row["WebScore@1"] = figure(typed["webscore"]["at"]["1"])
            row["simulated WebScore@1"] = figure(noisy["webscore"]["at"]["1"])
        row["ms, median/95th"] = "/".join(map(figure, typed["latency_ms"].values()))
        rows.append(row)
    print_table(list(rows[0]), (list(row.values()) for row in rows))


def _print_speech(speech: Report) -> None:
    rows = [
        [
            name,
            figure(test["utterances"], 0),
            figure(test["error_rate"]),
            " to ".join(map(figure, test["interval"] or ())),
            *(figure(test["parts"][part]["error_rate"]) for part in ("chinese", "english")),
            figure(test["webscore"]["at"]["1"] if "webscore" in test else None),
            figure(test["real_time_factor"], 3),
        ]
        for name, test in speech["tests"].items()
    ]
    errors = "errors %", "95% interval", "Chinese", "English"
    print_table(["speech", "clips", *errors, "WebScore@1", "× real time"], rows)
    if not speech["tuned_on"]:
        print("There is no speech_dev, so the decoder's scales are not tuned.")
