"""Mixed error rates: each Han character is one token, and so is each other word."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.quoted import Quoted
from lmforge.metrics.bootstrap import bootstrap_interval
from lmforge.metrics.stats import Confusion, EditStats, ErrorStats, PairedDifference

TokenKey = Callable[[str], str]  # tokens match if this gives the same for both
Terms = Callable[[str], list[bool]]  # marks the tokens of a text that are in dialect words
Pairing = Callable[[str, str], tuple[str, str]]  # a reference and a hypothesis, as compared

TOP_CONFUSIONS = 20
_EDIT_KINDS = ("substitutions", "deletions", "insertions")


class Edit(NamedTuple):
    """One error. The side that has no token has an empty string and no position."""

    kind: str  # substitutions, deletions or insertions
    ref: str
    hyp: str
    ref_index: int | None
    hyp_index: int | None


def keep_pair(reference: str, hypothesis: str) -> tuple[str, str]:
    """Return the texts unchanged: the `Pairing` for texts that are in spoken form already."""
    return reference, hypothesis


def align(ref: Sequence[str], hyp: Sequence[str], token_key: TokenKey = str) -> list[Edit]:
    """Return the fewest edits that turn the reference's tokens into the hypothesis's."""
    edits = []
    for step in Levenshtein.editops(*_to_ids(ref, hyp, token_key)):
        i = step.src_pos
        j = step.dest_pos
        if step.tag == "replace":
            edits.append(Edit("substitutions", ref[i], hyp[j], i, j))
        elif step.tag == "delete":
            edits.append(Edit("deletions", ref[i], "", i, None))
        else:
            edits.append(Edit("insertions", "", hyp[j], None, j))
    return edits


def count_errors(reference: str, hypothesis: str, token_key: TokenKey = str) -> int:
    """Return the edit distance, in tokens, between two texts in spoken form."""
    ids = _to_ids(split_mixed_tokens(reference), split_mixed_tokens(hypothesis), token_key)
    return Levenshtein.distance(*ids)


def compute_error_rate(
    references: Sequence[str], hypotheses: Sequence[str], *, pairing: Pairing = keep_pair
) -> float | None:
    """Return the errors per 100 reference tokens, or None if the references have no tokens."""
    pairs = [pairing(*pair) for pair in zip(references, hypotheses, strict=True)]
    errors = sum(count_errors(*pair) for pair in pairs)
    return to_percent(errors, sum(len(split_mixed_tokens(reference)) for reference, _ in pairs))


def _to_ids(
    ref: Sequence[str], hyp: Sequence[str], token_key: TokenKey
) -> tuple[list[int], list[int]]:
    # RapidFuzz compares words by their hashes, and numbers exactly.
    ids: dict[str, int] = {}
    reference = [ids.setdefault(token_key(token), len(ids)) for token in ref]
    hypothesis = [ids.setdefault(token_key(token), len(ids)) for token in hyp]
    return reference, hypothesis


def compute_error_metrics(
    references: Sequence[str],
    nbests: Sequence[Sequence[str]],
    terms: Terms | None = None,
    token_key: TokenKey = str,
    pairing: Pairing = keep_pair,
) -> ErrorStats:
    """Return error rates in percent, overall and by kind of token, and the commonest confusions.

    A substitution or deletion counts against the kind of the reference's token, and an insertion
    against the kind of the inserted one.

    Args:
        references: The text of each utterance.
        nbests: Each utterance's hypotheses, best first.
        terms: Marks the tokens of words peculiar to Cantonese, which get rates of their own.
        token_key: Tokens match if this gives the same for both.
        pairing: Puts a reference and a hypothesis into spoken form. By default they already are.
    """
    parts = ["all", "chinese", "english"]
    if terms:
        parts += ["cantonese_terms", "other_characters"]
    counts: dict[str, list[Counter[str]]] = {part: [] for part in parts}  # by utterance
    confusions: Counter[tuple[str, str]] = Counter()
    wrong_utterances = 0
    oracle_errors = 0
    for text, nbest in zip(references, nbests, strict=True):
        reference, best = pairing(text, nbest[0] if nbest else "")
        for by_utterance in counts.values():
            by_utterance.append(Counter())
        reference_kinds = _classify_tokens(reference, terms)
        hypothesis_kinds = _classify_tokens(best, terms)
        for kinds in reference_kinds:
            for kind in kinds:
                counts[kind][-1]["tokens"] += 1
        edits = align(split_mixed_tokens(reference), split_mixed_tokens(best), token_key)
        for edit in edits:
            if edit.ref_index is None:
                kinds = hypothesis_kinds[edit.hyp_index or 0]
            else:
                kinds = reference_kinds[edit.ref_index]
            for kind in kinds:
                counts[kind][-1][edit.kind] += 1
            confusions[edit.ref, edit.hyp] += 1
        if edits:
            wrong_utterances += 1
        runners_up = (count_errors(*pairing(text, other), token_key) for other in nbest[1:])
        oracle_errors += min([len(edits), *runners_up]) if edits else 0

    whole = _summarize_edits(counts.pop("all"))
    ranked = sorted(confusions.items(), key=lambda item: (-item[1], item[0]))[:TOP_CONFUSIONS]
    return ErrorStats(
        **dict(whole),
        utterances=len(references),
        utterance_error_rate=to_percent(wrong_utterances, len(references)),
        oracle_error_rate=to_percent(oracle_errors, whole.tokens),
        parts={part: _summarize_edits(count) for part, count in counts.items()},
        confusions=[
            Confusion(reference=Quoted(ref), hypothesis=Quoted(hyp), count=count)
            for (ref, hyp), count in ranked
        ],
    )


def compute_paired_difference(
    references: Sequence[str],
    before: Sequence[str],
    after: Sequence[str],
    token_key: TokenKey = str,
    pairing: Pairing = keep_pair,
) -> PairedDifference:
    """Return the change in error rate between two systems, in points, with a paired interval.

    An interval that holds 0 does not separate the systems. `token_key` and `pairing` are as in
    `compute_error_metrics`.
    """
    lengths = []
    changes = []
    for text, old, new in zip(references, before, after, strict=True):
        reference, hypothesis = pairing(text, new)
        old_errors = count_errors(*pairing(text, old), token_key)
        lengths.append(len(split_mixed_tokens(reference)))
        changes.append(count_errors(reference, hypothesis, token_key) - old_errors)
    return PairedDifference(
        difference=to_percent(sum(changes), sum(lengths)),
        interval=bootstrap_interval(changes, lengths),
        better=sum(change < 0 for change in changes),
        worse=sum(change > 0 for change in changes),
    )


def to_percent(part: float, whole: float) -> float | None:
    """Return a percentage to two decimals, or None if the whole is zero."""
    return round(100 * part / whole, 2) if whole else None


def _summarize_edits(counts: list[Counter[str]]) -> EditStats:
    """Return the error rate and the edits of each kind, from each utterance's counts."""
    lengths = [count["tokens"] for count in counts]
    errors = [sum(count[kind] for kind in _EDIT_KINDS) for count in counts]
    return EditStats(
        tokens=sum(lengths),
        error_rate=to_percent(sum(errors), sum(lengths)),
        interval=bootstrap_interval(errors, lengths),
        **{kind: sum(count[kind] for count in counts) for kind in _EDIT_KINDS},
    )


def _classify_tokens(text: str, terms: Terms | None) -> list[tuple[str, ...]]:
    """Return, for each token, the names of the error rates that it counts towards."""
    kinds: list[tuple[str, ...]] = [
        ("all", "chinese" if is_han(token) else "english") for token in split_mixed_tokens(text)
    ]
    for place, in_term in enumerate(terms(text) if terms else ()):
        if "chinese" in kinds[place]:
            kinds[place] += ("cantonese_terms" if in_term else "other_characters",)
    return kinds
