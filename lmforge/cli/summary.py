"""The short summary that a build prints."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lmforge.api import TRAINING_SAMPLE, Report
from lmforge.cli.console import format_number, print_table
from lmforge.core.drops import describe_drops
from lmforge.core.locations import format_location
from lmforge.core.wording import count_noun

_MAX_FAILED_NAMES = 10


def print_summary(data: Mapping[str, Any], folder: Path) -> None:
    """Print the summary of the build in `folder`, given what `api.build` returned."""
    report = Report.model_validate(data)
    print()
    _print_sources(report)
    _print_model(report)
    _print_privacy(report)
    _print_perplexities(report)
    _print_recognition(report)
    _print_speech(report)
    _print_names(report)
    if TRAINING_SAMPLE in report.perplexity:
        print("\nThe model has seen the training sample, which flatters it. Give it test text.")
    if report.carried_over:
        carried = ", ".join(report.carried_over)
        print(f"\nTuning was carried over from the earlier build: {carried}.")
        print("Tune again if the model has changed much.")
    if report.verdict.concerns:
        print("\nTo look at:", *report.verdict.concerns, sep="\n- ")
    contents = "lm.arpa, lexicon.txt, graphs/ (G.fst, L.fst, LG.fst), report.html"
    print(f"\n{format_location(folder)}: {contents}")


def _print_sources(report: Report) -> None:
    rows = []
    for name, source in report.sources.items():
        counts = ["-", "-", "-"]
        if source.records is not None:
            counts = [f"{count:,}" for count in (source.records, source.kept, source.distinct)]
        weight = f"{source.weight:.3f}" if source.weight else "unused"
        dropped = f"({describe_drops(Counter(source.dropped))})" if source.dropped else ""
        rows.append([name, *counts, weight, dropped])
    print_table(["source", "records", "kept", "distinct", "weight", "dropped"], rows)


def _print_model(report: Report) -> None:
    model = report.model
    description = f"{len(model.ngrams)}-gram {model.units} model: {sum(model.ngrams):,} n-grams"
    if sum(model.ngrams) < sum(model.unpruned_ngrams):
        description += f", pruned from {sum(model.unpruned_ngrams):,}"
    description += f"; {count_noun(model.words, 'word')}"
    if report.without_readings.count:
        description += f", {report.without_readings.count:,} with no reading"
    print(f"\n{description}")


def _print_names(report: Report) -> None:
    names = report.names
    if not names:
        return
    right = f"{names.listed - len(names.failed):,} of {count_noun(names.listed, 'listed name')}"
    print(f"\nRight from syllables, alone and in a query: {right}", end="")
    print(f" ({names.strengthened:,} strengthened)" if names.strengthened else "")
    for failure in names.failed[:_MAX_FAILED_NAMES]:
        print(f"- {failure.name} {failure.describe_cause()}")
    if len(names.failed) > _MAX_FAILED_NAMES:
        print(f"- and {len(names.failed) - _MAX_FAILED_NAMES:,} more, which report.json lists")


def _print_privacy(report: Report) -> None:
    if report.verdict.privacy:
        print("", *report.verdict.privacy, sep="\n")
        print("To keep all of a text that is public, give --public (in a recipe, public = true).")


def _print_perplexities(report: Report) -> None:
    if not report.perplexity:
        return
    headings = ["test set", "sentences", "perplexity", "unknown words", "comparable*"]
    if report.model.rescoring:
        headings.append("after rescoring*")
    rows = []
    for name, test in report.perplexity.items():
        row = [name, format_number(test.sentences, 0), format_number(test.perplexity)]
        row += [f"{test.oov_rate:.2%}", format_number(test.comparable)]
        if test.rescoring:
            *_, whole_second_pass = test.rescoring.values()
            row.append(format_number(whole_second_pass))
        rows.append(row)
    print()
    print_table(headings, rows)
    print("* Per character or English word, on sentences with no unknown word, as in `compare`.")
    print("  Plain perplexity is per token of the model, and skips only the unknown words.")
    for name, test in report.perplexity.items():
        if len(test.sources) > 1:
            alone = (f"{source} {format_number(value)}" for source, value in test.sources.items())
            print(f"{name}, by each source alone before pruning: {', '.join(alone)}")
        if test.dropped:
            print(f"{name}, dropped: {describe_drops(Counter(test.dropped))}")


def _print_recognition(report: Report) -> None:
    rows = []
    for name, test in report.recognition.tests.items():
        row = {
            "with no context": test.typed.unigram_error_rate,
            "from syllables": test.typed.first_pass_error_rate,
        }
        if report.model.rescoring:
            row["after rescoring"] = test.typed.error_rate
        row["from simulated audio"] = test.simulated.error_rate
        if test.typed.webscore and test.simulated.webscore:
            row["WebScore@1"] = test.typed.webscore.at["1"]
            row["simulated WebScore@1"] = test.simulated.webscore.at["1"]
        row["median ms"] = test.typed.latency_ms.median
        rows.append([name, *map(format_number, row.values())])
    if rows:
        print("\nCharacters and English words wrong, in %, when the test text is decoded:")
        print_table(["test set", *row], rows)


def _print_speech(report: Report) -> None:
    if not (report.speech and report.speech.tests):
        return
    rows = [
        [
            name,
            format_number(test.utterances, 0),
            format_number(test.error_rate),
            " to ".join(map(format_number, test.interval or ())),
            format_number(test.parts["chinese"].error_rate),
            format_number(test.parts["english"].error_rate),
            format_number(test.webscore.at["1"] if test.webscore else None),
            format_number(test.real_time_factor, 3),
        ]
        for name, test in report.speech.tests.items()
    ]
    errors = ["errors %", "95% interval", "Chinese", "English"]
    print()
    print_table(["speech", "clips", *errors, "WebScore@1", "× real time"], rows)
