"""A build's figures as a few plain sentences: what went in, how good it is, and what to check."""

from collections.abc import Iterator, Mapping
from typing import Any

from lmforge.ngram.support import MIN_PEOPLE
from lmforge.pipeline.read import IN_THE_FUTURE
from lmforge.report.schema import TRAINING_SAMPLE

SET_ASIDE = ("held out", "before the window")  # drops that the recipe asks for

MAX_DROP_SHARE = 0.1  # of a source's records, for any one reason
MAX_USER_PERCENT = 5.0
MIN_USERS_TO_JUDGE = 100  # among fewer, anyone may have a large share
MAX_OOV_RATE = 0.03

_Figures = Mapping[str, Any]


def write_verdict(report: _Figures) -> dict[str, list[str]]:
    """Return sentences on the build's "input", "privacy" and "quality", and its "concerns"."""
    sources = report["sources"].items()
    concerns = [line for name, source in sources for line in _source_concerns(name, source)]
    return {
        "input": [_describe_source(name, source) for name, source in sources],
        "privacy": [line for name, source in sources for line in _withheld(name, source)],
        "quality": list(_quality(report)),
        "concerns": [*concerns, *_model_concerns(report)],
    }


def _describe_source(name: str, source: _Figures) -> str:
    if not source["weight"]:
        return f"“{name}” did not help on the dev text, and was left out."
    weight = f"{source['weight']:.0%}" if source["weight"] >= 0.01 else "under 1%"
    if "records" not in source:
        return f"The model “{name}” has {weight} of the weight."
    used = f"{source['kept']:,} of its {source['records']:,} records"
    traffic = source["traffic"] or {}
    if users := traffic.get("users"):
        used += f" from {users['count']:,} users"
    if days := traffic.get("days"):
        used += f" ({days['first']} to {days['last']})"
    return f"“{name}” has {weight} of the weight, with {used}."


def _withheld(name: str, source: _Figures) -> Iterator[str]:
    if not (withheld := source.get("withheld")):
        return
    if (source["traffic"] or {}).get("users"):
        reason = f"fewer than {MIN_PEOPLE} people typed them"
    else:
        reason = f"they occur fewer than {MIN_PEOPLE} times (no user column was found)"
    yield (
        f"“{name}” is private: {withheld['ngrams']:,} n-grams and {withheld['words']:,} words "
        f"were withheld, because {reason}."
    )


def _quality(report: _Figures) -> Iterator[str]:
    for name, test in (report["speech"] or {"tests": {}})["tests"].items():
        yield f"On the speech of “{name}”, {test['error_rate']:.1f}% of the text comes out wrong."
    for name, test in report["perplexity"].items():
        if name == TRAINING_SAMPLE:
            yield "There is no test text, so the model's quality is not known."
        elif "sources" in test and test["perplexity"]:  # not a test set's seen or new part
            sentence = f"On “{name}”, the perplexity is {test['perplexity']:,.1f}"
            if decoded := report["recognition"]["tests"].get(name):
                errors = decoded["typed"]["error_rate"]
                sentence += f", and {errors:.1f}% of the text comes out wrong from its syllables"
            yield f"{sentence}."


def _source_concerns(name: str, source: _Figures) -> Iterator[str]:
    for reason, count in source.get("dropped", {}).items():
        share = count / source["records"]
        if reason == IN_THE_FUTURE:
            yield f"“{name}” has dates in the future, in {count:,} of its records: check its clock."
        elif share > MAX_DROP_SHARE and not reason.startswith(SET_ASIDE):
            yield f"{share:.0%} of the records of “{name}” were dropped ({reason})."
    if users := (source.get("traffic") or {}).get("users"):
        heaviest = users["heaviest"].get("1", 0)
        if heaviest > MAX_USER_PERCENT and users["count"] >= MIN_USERS_TO_JUDGE:
            yield f"One user, perhaps a bot, sent {heaviest:.0f}% of “{name}”."
        if not source["traffic"]["days"]:
            yield (
                f"No dates were read from “{name}”, so a person counts only once for each query. "
                'If it has dates, give their column, or a date_format such as "%d/%m/%Y %H:%M".'
            )
        if source["withheld"] and users["blank"] > 100 * MAX_DROP_SHARE:
            yield (
                f"{users['blank']:.0f}% of the records of “{name}” have a blank user, "
                "and together count as one person."
            )


def _model_concerns(report: _Figures) -> Iterator[str]:
    for name, test in report["perplexity"].items():
        if "sources" in test and test["oov_rate"] > MAX_OOV_RATE:
            yield f"The vocabulary lacks {test['oov_rate']:.1%} of the words of “{name}”."
    if len(report["sources"]) > 1 and not report["model"]["dev_sentences"]:
        yield "There is no dev text, so the sources' weights were not fitted."
    if report["speech"] and not report["speech"]["tuned_on"]:
        yield "There is no speech_dev, so the decoder's scales were not tuned on speech."
