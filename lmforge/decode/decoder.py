"""The two-pass decoder: beam search over LG, then n-best rescoring with larger models."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.han import join_words
from lmforge.decode.alignment import Timed, token_frames
from lmforge.decode.beam_search import BEAM, Path, Searcher, Settings
from lmforge.decode.emissions import Frames
from lmforge.decode.rescoring import Pronunciations, Scorer, model_costs
from lmforge.graph.lexicon_fst import Spellings
from lmforge.graph.lg import SearchGraph

DEPTH = 20  # the length of the n-best list that the second pass rescores

# The columns of `Candidates.features`. From SCORERS on, there is one for each rescoring model.
ACOUSTIC, GRAPH, WORDS, PRONUNCIATION, SCORERS = range(5)


@dataclass(frozen=True)
class Scales:
    """The weights of a hypothesis's costs, which `tune` fits. The acoustic cost has the weight 1.

    A second-pass weight that is not given follows the first pass.

    Attributes:
        lm_scale: The weight of the graph's cost in the first pass.
        insertion_bonus: Nats taken off for each word in the first pass.
        model_scales: The weight of each rescoring model, by name.
        pronunciation_scale: The weight of the lexicon's cost in the second pass.
        rescoring_bonus: Nats taken off for each word in the second pass.
        temperature: Of the softmax that turns second-pass costs into confidences.
    """

    lm_scale: float = 0.6
    insertion_bonus: float = 1.0
    model_scales: Mapping[str, float] = field(default_factory=dict)
    pronunciation_scale: float | None = None
    rescoring_bonus: float | None = None
    temperature: float | None = None

    def __post_init__(self) -> None:
        if not (0 < self.lm_scale < math.inf and math.isfinite(self.insertion_bonus)):
            raise ValueError("lm_scale must be above 0, and it and insertion_bonus finite")
        if self.temperature is not None and not self.temperature > 0:
            raise ValueError("temperature must be above 0")

    def first_pass(self, scorers: Sequence[Scorer]) -> Float64s:
        """Return the first pass's weight for each column of `Candidates.features`."""
        weights = np.zeros(SCORERS + len(scorers))
        weights[ACOUSTIC] = 1
        weights[GRAPH] = self.lm_scale
        weights[WORDS] = -self.insertion_bonus
        return weights

    def second_pass(self, scorers: Sequence[Scorer]) -> Float64s:
        """Return the final weight for each column of `Candidates.features`.

        The rescoring models and the lexicon replace the graph, unless there are no such models.
        """
        weights = self.first_pass(scorers)
        if not scorers:
            return weights
        weights[GRAPH] = 0
        if self.rescoring_bonus is not None:
            weights[WORDS] = -self.rescoring_bonus
        weights[PRONUNCIATION] = (
            self.lm_scale if self.pronunciation_scale is None else self.pronunciation_scale
        )
        unit_scale = self.lm_scale / sum(scorer.weight for scorer in scorers)
        for column, scorer in enumerate(scorers, SCORERS):
            weights[column] = self.model_scales.get(scorer.name, unit_scale * scorer.weight)
        return weights


class Candidates(NamedTuple):
    """An n-best list of distinct texts, in the first pass's order.

    Attributes:
        texts: The hypotheses, in spoken form.
        features: Their unscaled costs and word counts, of shape (texts, features).
        paths: The best path of each.
    """

    texts: list[str]
    features: Float64s
    paths: list[Path]


class Hypothesis(NamedTuple):
    """A decoded text, its share of its n-best list's probability, and its scaled cost in nats."""

    text: str
    confidence: float
    cost: float


class Decoder:
    """A two-pass CTC decoder: beam search over LG, then n-best rescoring. It is not thread-safe.

    Args:
        graph: LG.
        scorers: The rescoring models. With none, there is no second pass.
        spellings: The graph's lexicon, which rescoring and word timings need.
        text: Joins a path's words into spoken form.
        beam: The width of the search, in nats.
    """

    def __init__(
        self,
        graph: SearchGraph,
        scorers: Sequence[Scorer] = (),
        spellings: Spellings | None = None,
        text: Callable[[list[str]], str] = join_words,
        beam: float = BEAM,
    ) -> None:
        self.graph = graph
        self.scorers = scorers
        self._join_words = text
        self._beam = beam
        self._searcher = Searcher(graph)
        self._aligner = Pronunciations(spellings) if spellings else None

    def decode(self, frames: Frames, scales: Scales, nbest: int = 1) -> list[Hypothesis]:
        """Run both passes on one utterance.

        Args:
            frames: The acoustic costs.
            scales: The weights of the costs.
            nbest: The most hypotheses to return.

        Returns:
            Hypotheses with distinct texts, best first. There are none if no path reads the frames.

        Raises:
            UserError: The posteriors are too flat to search.
        """
        candidates = self.candidates(frames, scales, max(nbest, DEPTH))
        return self.rank(candidates, scales)[:nbest]

    def candidates(self, frames: Frames, scales: Scales, depth: int = DEPTH) -> Candidates:
        """Run the first pass, and compute the costs that the second pass weighs.

        Args:
            frames: The acoustic costs.
            scales: The weights of the costs.
            depth: The most paths to take from the lattice.

        Returns:
            The n-best list, with the best segmentation of each text.

        Raises:
            UserError: The posteriors are too flat to search.
        """
        settings = Settings(scales.lm_scale, scales.insertion_bonus, self._beam)
        if depth > DEPTH:  # a long list was asked for, so keep all that the beam allows
            settings = settings._replace(lattice_beam=self._beam)
        best_paths: dict[str, Path] = {}
        for path in self._searcher.search(frames, settings, depth):
            best_paths.setdefault(self._join_words(path.words), path)
        texts = list(best_paths)
        paths = list(best_paths.values())
        if not texts:
            return Candidates([], np.empty((0, SCORERS + len(self.scorers))), [])
        path_features = [
            (path.acoustic, path.graph, len(path.words), self._pronunciation_cost(path))
            for path in paths
        ]
        model_features = [model_costs(scorer, texts) for scorer in self.scorers]
        return Candidates(texts, np.column_stack([path_features, *model_features]), paths)

    def _pronunciation_cost(self, path: Path) -> float:
        return self._aligner.cut(path).cost if self._aligner and self.scorers else 0.0

    def rank(self, candidates: Candidates, scales: Scales) -> list[Hypothesis]:
        """Run the second pass, and return all the candidates as hypotheses, best first."""
        costs = candidates.features @ scales.second_pass(self.scorers)
        temperature = scales.temperature or scales.lm_scale
        confidences = np.exp((costs.min(initial=np.inf) - costs) / temperature)
        confidences /= confidences.sum()
        return [
            Hypothesis(candidates.texts[index], float(confidences[index]), float(costs[index]))
            for index in np.argsort(costs, kind="stable")
        ]

    def timings(self, path: Path, frames: Frames) -> list[Timed]:
        """Align a path's words with the frames.

        Args:
            path: A path that was found for these frames.
            frames: The acoustic costs.

        Returns:
            Each word, with the first frame of its first token and the frame after its last. The
            words of a multiword share their token's frames evenly.
        """
        assert self._aligner, "timings need the graph's lexicon"
        token_starts, token_ends = token_frames(frames.onsets, path.tokens)
        token_spans = self._aligner.cut(path).spans
        spans: list[tuple[float, float]] = []
        for (label, _), (first, stop) in zip(path.outputs, token_spans, strict=False):
            start = int(token_starts[min(first, stop - 1)])
            end = int(token_ends[stop - 1])
            num_words = int(self.graph.words_started[label])
            if num_words > 1:
                edges = np.linspace(start, end, num_words + 1).tolist()
                spans += pairwise(edges)
            elif num_words == 0 and spans:  # a later piece of an unseen word
                word_start, _ = spans.pop()
                spans.append((word_start, end))
            else:
                spans.append((start, end))
        return [
            Timed(self._join_words([word]), *span)
            for word, span in zip(path.words, spans, strict=False)
        ]
