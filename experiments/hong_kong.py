"""Build recipes/hk.toml, and put its report's figures in docs/results.md.

Usage: python -m experiments.hong_kong DATA
"""

import os
import sys
from pathlib import Path
from typing import Any

from lmforge import api
from lmforge.cli.console import step
from tools.doc_tables import ROOT, update_doc_table

PARTS = {"all queries": "queries", "in the training text": "queries, seen", "new": "queries, new"}


def describe_test(report: dict[str, Any], name: str) -> dict[str, str]:
    """Return the table's column for one test set."""
    text = report["perplexity"][name]
    typed = report["recognition"]["tests"][name]["typed"]
    simulated = report["recognition"]["tests"][name]["simulated"]
    figures = {
        "perplexity": [text["perplexity"]],
        "of the rescoring models: characters; words; both": text["rescoring"].values(),
        "errors from Jyutping, %: the unigrams alone": [typed["unigram_error_rate"]],
        "the first pass": [typed["first_pass_error_rate"]],
        "rescored": [typed["error_rate"]],
        "errors through the simulated channel, %": [simulated["error_rate"]],
        "WebScore at 1 over Cantonese Wikipedia, %: from Jyutping; simulated": [
            each["webscore"]["at"]["1"] for each in (typed, simulated)
        ],
    }
    formatted = {row: "; ".join(f"{n:.1f}" for n in values) for row, values in figures.items()}
    return {"queries": f"{text['sentences']:,.0f}", **formatted}


def main(data: str) -> None:
    os.environ["LMFORGE_DATA"] = str(Path(data).resolve())
    report = api.build(ROOT / "recipes/hk.toml", ROOT / "build/hk", progress=step)

    columns = [describe_test(report, name) for name in PARTS.values()]
    rows = ([row, *(column[row] for column in columns)] for row in columns[0])
    update_doc_table("hong-kong", ["", *PARTS], rows)

    test = report["perplexity"]["queries"]
    sources = [
        [name, f"{source['weight']:.3f}", f"{test['sources'][name]:,.1f}"]
        for name, source in report["sources"].items()
    ]
    power = report["model"]["interpolation_power"]
    sources.append([f"the exact mixture, with a power of {power:.2f}", "", f"{test['exact']:.1f}"])
    update_doc_table("hong-kong-sources", ["source", "weight", "perplexity, unpruned"], sources)


if __name__ == "__main__":
    main(*sys.argv[1:])
