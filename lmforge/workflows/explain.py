"""Explain why a build scores a query as it does, token by token.

It reads only the build, so it can show nothing that the privacy threshold withheld. Costs are
negative natural logarithms of probabilities, as in the search graph: the lower wins.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from lmforge.builds.folder import BuildDir
from lmforge.builds.shares import ShareTable, read_shares
from lmforge.core.drops import Dropped
from lmforge.core.errors import InputError
from lmforge.core.vocabulary import UNK
from lmforge.ngram.score import find_rows_ending, score
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class TokenExplanation:
    """How the first pass scores one token.

    Attributes:
        token: The token. The last of each text is </s>.
        is_oov: Whether the vocabulary lacks it, so that it is scored as <unk>.
        readings: The lexicon's pronunciations with their probabilities, the likeliest first.
        ngram: The longest n-gram of the model that ends in this token.
        backoff_cost: The cost of backing off to that n-gram from longer histories.
        cost: The whole cost: that of the n-gram, plus `backoff_cost`.
        shares: Each source's share of the n-gram's probability, the largest first. It is empty if
            the build has no shares.
    """

    token: str
    is_oov: bool
    readings: dict[str, float]
    ngram: str
    backoff_cost: float
    cost: float
    shares: dict[str, float]


@dataclass(frozen=True)
class TextExplanation:
    """How a build scores one text.

    Attributes:
        text: The text as it was given.
        spoken: Its usual spoken form, which is what is scored.
        tokens: Its tokens in the first pass.
        cost: The sum of the tokens' costs.
        rescoring: The text's cost under each second-pass model, by the model's units.
    """

    text: str
    spoken: str
    tokens: list[TokenExplanation]
    cost: float
    rescoring: dict[str, float]


@dataclass(frozen=True)
class Divergence:
    """A stretch in which two texts differ in their tokens, or in those tokens' costs."""

    tokens: list[str]
    cost: float
    against_tokens: list[str]
    against_cost: float


@dataclass(frozen=True)
class QueryExplanation:
    """How a build scores a query, and perhaps a rival text.

    Attributes:
        query: The query's scores.
        against: The rival's, if one was given.
        divergences: Where the two first-pass costs part, in order. Elsewhere they are equal.
    """

    query: TextExplanation
    against: TextExplanation | None
    divergences: list[Divergence]

    def as_dict(self) -> dict[str, Any]:
        """Return the explanation as plain data."""
        return asdict(self)


def explain_query(build: BuildDir, text: str, against: str | None = None) -> QueryExplanation:
    """Return how a build scores raw text. `api.explain_query` describes the arguments."""
    spoken = {each: _normalize(build, each) for each in (text, against) if each is not None}
    shares = read_shares(build)
    query = _explain_text(build, shares, text, spoken[text])
    if against is None:
        return QueryExplanation(query, None, [])
    rival = _explain_text(build, shares, against, spoken[against])
    return QueryExplanation(query, rival, list(_find_divergences(query.tokens, rival.tokens)))


def _normalize(build: BuildDir, text: str) -> str:
    spoken = build.processor.spoken(text)
    if isinstance(spoken, Dropped):
        raise InputError(f"{text[:40]!r} has no score, since a build drops it ({spoken.reason})")
    return spoken


def _explain_text(
    build: BuildDir, shares: ShareTable | None, text: str, spoken: str
) -> TextExplanation:
    tokens = list(_explain_tokens(build, shares, spoken))
    rescorers = build.rescorers() if build.manifest.rescoring else []
    rescoring = {each.name: _round(each.costs([spoken])[0]) for each in rescorers}
    cost = _round(sum(token.cost for token in tokens))
    return TextExplanation(text, spoken, tokens, cost, rescoring)


def _explain_tokens(
    build: BuildDir, shares: ShareTable | None, spoken: str
) -> Iterator[TokenExplanation]:
    model = build.model()
    pronunciations = build.lexicon().readings
    tokens = [*build.processor.units.tokens(spoken), "</s>"]
    sentence = Sentences.of([tokens[:-1]], model.vocabulary)
    scores = score(model, sentence)
    rows_by_order = find_rows_ending(model, sentence.ids, np.zeros(1, np.int64))
    for position, token in enumerate(tokens, 1):  # <s> is at 0
        order = int(scores.orders[position])
        row = int(rows_by_order[order - 1][position])
        cost = -math.log(10) * scores.logprobs[position]
        ngram_cost = -math.log(10) * float(model.levels[order - 1].logprobs[row])
        entries = pronunciations.get(token, [])
        yield TokenExplanation(
            token=token,
            is_oov=bool(sentence.ids[position] == UNK),
            readings={" ".join(entry.phones): entry.probability for entry in entries},
            ngram=model.ngram_text(sentence.ids[position - order + 1 : position + 1]),
            backoff_cost=_round(cost - ngram_cost),
            cost=_round(cost),
            shares=shares.get_shares(order, row) if shares else {},
        )


def _find_divergences(
    ours: list[TokenExplanation], theirs: list[TokenExplanation]
) -> Iterator[Divergence]:
    matcher = SequenceMatcher(
        a=[(each.token, each.cost) for each in ours],
        b=[(each.token, each.cost) for each in theirs],
        autojunk=False,
    )
    for operation, start, end, their_start, their_end in matcher.get_opcodes():
        if operation != "equal":
            left = ours[start:end]
            right = theirs[their_start:their_end]
            yield Divergence(
                tokens=[each.token for each in left],
                cost=_round(sum(each.cost for each in left)),
                against_tokens=[each.token for each in right],
                against_cost=_round(sum(each.cost for each in right)),
            )


def _round(cost: float) -> float:
    return round(float(cost), 4) + 0.0  # adding zero turns -0.0 into 0.0
