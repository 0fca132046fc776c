"""The short summary that a build prints."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lmforge.api import TRAINING_SAMPLE, Report
from lmforge.cli.console import format_number, print_table
from lmforge.core.drops import describe_drops


def print_summary(report: Report, folder: Path) -> None:
    print()
    _print_sources(report)
    model = report["model"]
    size, unpruned = sum(model["ngrams"]), sum(model["unpruned_ngrams"])
    pruned = f", pruned from {unpruned:,}" if size < unpruned else ""
    print(f"\n{len(model['ngrams'])}-gram {model['units']} model: {size:,} n-grams{pruned}")
    print(f"{model['words']:,} words, {report['without_readings']['count']:,} with no reading")
    _print_privacy(report)
    if report["perplexity"]:
        print()
        _print_perplexities(report)
    if report["recognition"]["tests"]:
        print("\nCharacters and English words wrong, in %, when the test text is decoded:")
        _print_recognition(report)
    if report["speech"] and report["speech"]["tests"]:
        print()
        _print_speech(report["speech"])
    if TRAINING_SAMPLE in report["perplexity"]:
        print("\nThe model has seen the training sample, which flatters it. Give it test text.")
    if kept := report["carried_over"]:
        print(f"\nTuning was carried over from the earlier build: {', '.join(kept)}.")
        print("Tune again if the model has changed much.")
    if concerns := report["verdict"]["concerns"]:
        print("\nTo look at:", *concerns, sep="\n- ")
    print(f"\n{folder}: lm.arpa, lexicon.txt, graphs/ (G.fst, L.fst, LG.fst), report.html")


def _print_privacy(report: Report) -> None:
    if withheld := report["verdict"]["privacy"]:
        print("", *withheld, sep="\n")
        print(
            "To keep all of a text that is not private, give --public (in a recipe, public = true)."
        )


def _print_sources(report: Report) -> None:
    def rows() -> Iterator[list[str]]:
        for name, source in report["sources"].items():
            counts = [format_number(source.get(key), 0) for key in ("records", "kept", "distinct")]
            dropped = describe_drops(Counter(source.get("dropped", {})))
            weight = f"{source['weight']:.3f}" if source["weight"] else "unused"
            yield [name, *counts, weight, dropped and f"({dropped})"]

    print_table(["source", "records", "kept", "distinct", "weight", "dropped"], rows())


def _print_perplexities(report: Report) -> None:
    tests = report["perplexity"]
    rows = [
        [
            name,
            format_number(test["sentences"], 0),
            format_number(test["perplexity"]),
            f"{test['oov_rate']:.2%}",
            format_number(test["comparable"]),
            *map(format_number, list(test["rescoring"].values())[-1:]),
        ]
        for name, test in tests.items()
    ]
    headings = ["test set", "sentences", "perplexity", "unknown words", "comparable*"]
    if report["model"]["rescoring"]:
        headings.append("after rescoring*")
    print_table(headings, rows)
    print("* Perplexity per character or English word, on sentences with no unknown word.")
    for name, test in tests.items():
        if len(alone := test.get("sources", {})) > 1:
            each = ", ".join(f"{source} {format_number(value)}" for source, value in alone.items())
            print(f"{name}, by each source alone: {each}")
        if dropped := test.get("dropped"):
            print(f"{name}, dropped: {describe_drops(Counter(dropped))}")


def _print_recognition(report: Report) -> None:
    rows = []
    for name, test in report["recognition"]["tests"].items():
        typed, noisy = test["typed"], test["simulated"]
        row = {"test set": name, "with no context": format_number(typed["unigram_error_rate"])}
        row["from syllables"] = format_number(typed["first_pass_error_rate"])
        if report["model"]["rescoring"]:
            row["after rescoring"] = format_number(typed["error_rate"])
        row["from simulated audio"] = format_number(noisy["error_rate"])
        if "webscore" in typed:
            row["WebScore@1"] = format_number(typed["webscore"]["at"]["1"])
            row["simulated WebScore@1"] = format_number(noisy["webscore"]["at"]["1"])
        row["median ms"] = format_number(typed["latency_ms"]["median"])
        rows.append(row)
    print_table(list(rows[0]), (list(row.values()) for row in rows))


def _print_speech(speech: Report) -> None:
    rows = [
        [
            name,
            format_number(test["utterances"], 0),
            format_number(test["error_rate"]),
            " to ".join(map(format_number, test["interval"] or ())),
            *(format_number(test["parts"][part]["error_rate"]) for part in ("chinese", "english")),
            format_number(test["webscore"]["at"]["1"] if "webscore" in test else None),
            format_number(test["real_time_factor"], 3),
        ]
        for name, test in speech["tests"].items()
    ]
    errors = "errors %", "95% interval", "Chinese", "English"
    print_table(["speech", "clips", *errors, "WebScore@1", "× real time"], rows)
