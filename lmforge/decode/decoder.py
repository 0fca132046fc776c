"""The two-pass decoder: beam search over LG, then n-best rescoring with larger models."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.han import join_words
from lmforge.decode.alignment import Pronunciations, Timed, token_frames
from lmforge.decode.beam_search import BEAM, Path, Searcher, Settings
from lmforge.decode.emissions import Frames
from lmforge.decode.nbest import SCORERS, Candidates
from lmforge.decode.rescoring import Rescorer, model_costs
from lmforge.decode.scales import Scales
from lmforge.graph.lexicon_fst import Spellings
from lmforge.graph.lg import SearchGraph

DEPTH = 20  # the length of the n-best list that the second pass rescores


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
        scorers: Sequence[Rescorer] = (),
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
