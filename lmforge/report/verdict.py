"""A report as a few plain sentences: what went in, how good the model is, and what to check."""

from collections.abc import Iterator

from lmforge.core.drops import SET_ASIDE, DropReason
from lmforge.core.wording import count_noun
from lmforge.ngram.support import MIN_PEOPLE
from lmforge.report.schema import TRAINING_SAMPLE, Report, SourceReport, Verdict

# Past these limits, the verdict raises a concern.
MAX_DROP_SHARE = 0.1  # of a source's records, for any one reason
MAX_USER_PERCENT = 5.0  # of a log's records, from one user
MAX_BLANK_USER_PERCENT = 10.0
MAX_OOV_RATE = 0.03

MIN_USERS_TO_JUDGE = 100  # among fewer, anyone may have a large share


def make_verdict(report: Report) -> Verdict:
    """Return the sentences that open a report. They quote nothing from any text."""
    verdict = Verdict(input=[], privacy=[], quality=list(_describe_quality(report)), concerns=[])
    for name, source in report.sources.items():
        verdict.input.append(_describe_source(name, source))
        verdict.privacy.extend(_describe_withheld(name, source))
        verdict.concerns.extend(_check_drops(name, source))
        verdict.concerns.extend(_check_users(name, source))
    verdict.concerns.extend(_check_model(report))
    return verdict


def _describe_source(name: str, source: SourceReport) -> str:
    if not source.weight:
        return f"“{name}” did not help on the dev text, and was left out."
    weight = f"{source.weight:.0%}" if source.weight >= 0.01 else "under 1%"
    if source.records is None:
        return f"The model “{name}” has {weight} of the weight."
    used = count_noun(source.records, "record")
    if source.kept < source.records:
        used = f"{source.kept:,} of its {used}"
    if source.traffic and source.traffic.users:
        used += f" from {count_noun(source.traffic.users.count, 'user')}"
    if source.traffic and source.traffic.days:
        days = source.traffic.days
        used += f" ({days.first})" if days.first == days.last else f" ({days.first} to {days.last})"
    return f"“{name}” has {weight} of the weight, with {used}."


def _describe_withheld(name: str, source: SourceReport) -> Iterator[str]:
    if not source.withheld:
        return
    counts = {"n-gram": source.withheld.ngrams, "word": source.withheld.words}
    withheld = " and ".join(count_noun(count, noun) for noun, count in counts.items() if count)
    if not withheld:
        return
    if source.traffic and source.traffic.users:
        rarity = f"that fewer than {MIN_PEOPLE} people typed"
    else:
        rarity = f"seen fewer than {MIN_PEOPLE} times (no user column was found)"
    yield f"“{name}” is private, so the build withholds {withheld} {rarity}."


def _describe_quality(report: Report) -> Iterator[str]:
    if report.names:
        listed = report.names.listed
        right = listed - len(report.names.failed)
        yield f"Listed names that come out right from their syllables: {right:,} of {listed:,}."
    if report.speech:
        for name, errors in report.speech.tests.items():
            if errors.error_rate is not None:
                yield f"On the speech of “{name}”, {errors.error_rate:.1f}% of the text is wrong."
    for name, test in report.perplexity.items():
        if name == TRAINING_SAMPLE:
            yield "There is no test text, so the model's quality is not known."
        elif test.sources:  # not a test set's seen or new part
            sentence = f"On “{name}”, the perplexity is {test.perplexity:,.1f}"
            if name in report.recognition.tests:
                rate = report.recognition.tests[name].typed.error_rate
                sentence += f", and {rate:.1f}% of the text comes out wrong from its syllables"
            yield f"{sentence}."


def _check_drops(name: str, source: SourceReport) -> Iterator[str]:
    if not source.records:
        return
    for reason, count in source.dropped.items():
        share = count / source.records
        if reason == DropReason.IN_THE_FUTURE:
            records = count_noun(count, "record")
            yield f"“{name}” has {records} dated in the future: check its clock."
        elif share > MAX_DROP_SHARE and reason not in SET_ASIDE:
            yield f"{share:.0%} of the records of “{name}” were dropped ({reason})."


def _check_users(name: str, source: SourceReport) -> Iterator[str]:
    if not (source.traffic and source.traffic.users):
        return
    users = source.traffic.users
    heaviest = users.heaviest.get("1", 0)
    if heaviest > MAX_USER_PERCENT and users.count >= MIN_USERS_TO_JUDGE:
        yield f"One user, perhaps a bot, sent {heaviest:.0f}% of “{name}”."
    if not source.traffic.days:
        yield (
            f"No dates were read from “{name}”, so a person counts only once for each query. "
            'If it has dates, give their column, or a date_format such as "%d/%m/%Y %H:%M".'
        )
    if source.withheld and users.blank > MAX_BLANK_USER_PERCENT:
        yield (
            f"{users.blank:.0f}% of the records of “{name}” have a blank user, "
            "and together count as one person."
        )


def _check_model(report: Report) -> Iterator[str]:
    if report.names and report.names.failed:
        failed = count_noun(len(report.names.failed), "listed name")
        yield f"{failed} will not be recognised."
    for name, test in report.perplexity.items():
        if test.sources and test.oov_rate > MAX_OOV_RATE:
            yield f"The vocabulary lacks {test.oov_rate:.1%} of the words of “{name}”."
    if len(report.sources) > 1 and not report.model.dev_sentences:
        yield "There is no dev text, so the sources' weights were not fitted."
    if report.speech and not report.speech.tuned_on:
        yield "There is no speech_dev, so the decoder's scales were not tuned on speech."
