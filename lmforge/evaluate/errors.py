"""Mixed error rates: each Han character is one token, and so is each other word."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from lmforge.core.han import is_han, mixed_tokens
from lmforge.evaluate.bootstrap import interval

Figures = dict[str, Any]
Spelling = Callable[[str], str]
Terms = Callable[[str], list[bool]]

TOP_CONFUSIONS = 20


class Edit(NamedTuple):
    """One error. The side that has no token has an empty string and no position."""

    kind: str  # substitutions, deletions or insertions
    said: str
    heard: str
    said_at: int | None
    heard_at: int | None


def align(said: Sequence[str], heard: Sequence[str], spelling: Spelling = str) -> list[Edit]:
    """The fewest edits from reference to hypothesis. Tokens match if their `spelling` does."""
    edits = []
    for step in Levenshtein.editops(*_numbered(said, heard, spelling)):
        tag, i, j = step.tag, step.src_pos, step.dest_pos
        if tag == "replace":
            edits.append(Edit("substitutions", said[i], heard[j], i, j))
        elif tag == "delete":
            edits.append(Edit("deletions", said[i], "", i, None))
        else:
            edits.append(Edit("insertions", "", heard[j], None, j))
    return edits


def count_errors(reference: str, hypothesis: str, spelling: Spelling = str) -> int:
    said, heard = mixed_tokens(reference), mixed_tokens(hypothesis)
    return Levenshtein.distance(*_numbered(said, heard, spelling))


def error_rate(references: Sequence[str], hypotheses: Sequence[str]) -> float | None:
    errors = sum(count_errors(*pair) for pair in zip(references, hypotheses, strict=True))
    return percent(errors, sum(len(mixed_tokens(reference)) for reference in references))


def _numbered(
    said: Sequence[str], heard: Sequence[str], spelling: Spelling
) -> tuple[list[int], list[int]]:
    # RapidFuzz compares words by their hashes, and numbers exactly.
    ids: dict[str, int] = {}
    left, right = ([ids.setdefault(spelling(t), len(ids)) for t in side] for side in (said, heard))
    return left, right


def error_figures(
    references: Sequence[str],
    nbests: Sequence[Sequence[str]],
    terms: Terms | None = None,
    spelling: Spelling = str,
) -> Figures:
    """Rates in percent for texts in spoken form. Each list of hypotheses has the best first.

    A substitution or deletion counts against the kind of the reference's token, and an insertion
    against the kind of the inserted one. `terms` marks the tokens of words peculiar to Cantonese.
    """
    parts = ["all", "chinese", "english"] + ["cantonese_terms", "other_characters"] * bool(terms)
    tallies: dict[str, list[Counter[str]]] = {part: [] for part in parts}  # by utterance
    confusions: Counter[tuple[str, str]] = Counter()
    wrong = fewest = 0
    for reference, nbest in zip(references, nbests, strict=True):
        best = nbest[0] if nbest else ""
        for own in tallies.values():
            own.append(Counter())
        said_kinds, heard_kinds = _kinds(reference, terms), _kinds(best, terms)
        for kinds in said_kinds:
            for kind in kinds:
                tallies[kind][-1]["tokens"] += 1
        edits = align(mixed_tokens(reference), mixed_tokens(best), spelling)
        for edit in edits:
            at = edit.said_at
            for kind in heard_kinds[edit.heard_at or 0] if at is None else said_kinds[at]:
                tallies[kind][-1][edit.kind] += 1
            confusions[edit.said, edit.heard] += 1
        wrong += bool(edits)
        fewest += min([len(edits), *(count_errors(reference, h, spelling) for h in nbest[1:])])

    whole = _rates(tallies.pop("all"))
    ranked = sorted(confusions.items(), key=lambda item: (-item[1], item[0]))[:TOP_CONFUSIONS]
    return {
        "utterances": len(references),
        **whole,
        "utterance_error_rate": percent(wrong, len(references)),
        "oracle_error_rate": percent(fewest, whole["tokens"]),
        "parts": {part: _rates(tally) for part, tally in tallies.items()},
        "confusions": [{"reference": r, "hypothesis": h, "count": n} for (r, h), n in ranked],
    }


def paired_difference(
    references: Sequence[str], before: Sequence[str], after: Sequence[str], spelling: Spelling = str
) -> Figures:
    """How the error rate changes, in points. An interval that holds 0 separates nothing."""
    lengths = [len(mixed_tokens(reference)) for reference in references]
    changes = [
        count_errors(reference, new, spelling) - count_errors(reference, old, spelling)
        for reference, old, new in zip(references, before, after, strict=True)
    ]
    return {
        "difference": percent(sum(changes), sum(lengths)),
        "interval": interval(changes, lengths),
        "better": sum(change < 0 for change in changes),
        "worse": sum(change > 0 for change in changes),
    }


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def _rates(tallies: list[Counter[str]]) -> Figures:
    kinds = ("substitutions", "deletions", "insertions")
    lengths = [tally["tokens"] for tally in tallies]
    errors = [sum(tally[kind] for kind in kinds) for tally in tallies]
    return {
        "tokens": sum(lengths),
        "error_rate": percent(sum(errors), sum(lengths)),
        "interval": interval(errors, lengths),
        **{kind: sum(tally[kind] for tally in tallies) for kind in kinds},
    }


def _kinds(text: str, terms: Terms | None) -> list[tuple[str, ...]]:
    """For each token, the parts of the figures that it belongs to."""
    kinds: list[tuple[str, ...]] = [
        ("all", "chinese" if is_han(token) else "english") for token in mixed_tokens(text)
    ]
    for place, in_term in enumerate(terms(text) if terms else ()):
        if "chinese" in kinds[place]:
            kinds[place] += ("cantonese_terms" if in_term else "other_characters",)
    return kinds
