"""Decoding in two passes: a search of a graph, then n-best rescoring with larger models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from lmforge.core.arrays import Float64s, Int64s
from lmforge.core.errors import UserError
from lmforge.core.han import join_words
from lmforge.decode.alignment import LexiconAligner, WordTiming
from lmforge.decode.beam_search import BEAM, LATTICE_BEAM, LatticePath
from lmforge.decode.nbest import (
    ACOUSTIC,
    GRAPH,
    NUM_WORDS,
    PATH_FEATURES,
    PRONUNCIATION,
    NbestList,
    weigh_features,
)
from lmforge.decode.rescoring import Rescorer
from lmforge.decode.scales import Scales
from lmforge.graph.lexicon_fst import LabeledLexicon

RESCORE_NBEST = 20  # the length of the n-best list that the second pass rescores

InputT = TypeVar("InputT")


class Hypothesis(NamedTuple):
    """A decoded text, its share of its n-best list's probability, and its scaled cost in nats."""

    text: str
    confidence: float
    cost: float


class Decoder(ABC, Generic[InputT]):
    """A two-pass decoder. Each kind of acoustic model has its own input and first pass.

    Args:
        rescorers: The sources of the second pass's costs. With none, there is no second pass.
        labeled_lexicon: The graph's lexicon, which rescoring and word timings need.
        text: Joins a path's words into spoken form.
        beam: The width of the search, in nats.

    Raises:
        UserError: Two features would have the same name.
    """

    def __init__(
        self,
        rescorers: Sequence[Rescorer] = (),
        labeled_lexicon: LabeledLexicon | None = None,
        text: Callable[[list[str]], str] = join_words,
        beam: float = BEAM,
    ) -> None:
        names = [*PATH_FEATURES, *(rescorer.name for rescorer in rescorers)]
        if len(set(names)) < len(names):
            raise UserError(f"each rescorer needs a name of its own, among {', '.join(names)}")
        self.rescorers = tuple(rescorers)
        self._join_words = text
        self._beam = beam
        self._aligner = LexiconAligner(labeled_lexicon) if labeled_lexicon else None

    def decode(self, heard: InputT, scales: Scales, nbest: int = 1) -> list[Hypothesis]:
        """Run both passes on one utterance.

        Args:
            heard: The utterance, as the first pass takes it.
            scales: The weights of the costs.
            nbest: The most hypotheses to return.

        Returns:
            Hypotheses with distinct texts, best first. There are none if no path reads the frames.

        Raises:
            UserError: The posteriors are too flat to search.
        """
        candidates = self.candidates(heard, scales, max(nbest, RESCORE_NBEST))
        return self.rank(candidates, scales)[:nbest]

    def candidates(self, heard: InputT, scales: Scales, depth: int = RESCORE_NBEST) -> NbestList:
        """Run the first pass, and compute the costs that the second pass weighs.

        Args:
            heard: The utterance, as the first pass takes it.
            scales: The weights of the costs.
            depth: The most paths to take from the lattice.

        Returns:
            The n-best list, with the best segmentation of each text.

        Raises:
            UserError: The posteriors are too flat to search.
        """
        return self.compute_features(self.search(heard, scales, depth))

    def search(
        self,
        heard: InputT,
        scales: Scales,
        depth: int = RESCORE_NBEST,
        within: float = LATTICE_BEAM,
    ) -> dict[str, LatticePath]:
        """Run the first pass alone, and return the best path of each text, best first.

        The paths cost at most `within` nats more than the best. The rest is as in `candidates`.
        """
        best_paths: dict[str, LatticePath] = {}
        for path in self._find_paths(heard, scales, depth, within):
            best_paths.setdefault(self._join_words(path.words), path)
        return best_paths

    def compute_features(self, best_paths: Mapping[str, LatticePath]) -> NbestList:
        """Return some of the texts that `search` found, with the costs of both passes."""
        texts = list(best_paths)
        paths = list(best_paths.values())
        features = {
            ACOUSTIC: np.array([path.acoustic for path in paths], float),
            GRAPH: np.array([path.graph for path in paths], float),
            NUM_WORDS: np.array([len(path.words) for path in paths], float),
            PRONUNCIATION: np.array([self._pronunciation_cost(path) for path in paths], float),
        }
        for rescorer in self.rescorers:
            features[rescorer.name] = _compute_costs(rescorer, texts)
        return NbestList(texts, features, paths)

    def _pronunciation_cost(self, path: LatticePath) -> float:
        return self._aligner.align(path).cost if self._aligner and self.rescorers else 0.0

    def rank(self, candidates: NbestList, scales: Scales) -> list[Hypothesis]:
        """Run the second pass, and return all the candidates as hypotheses, best first."""
        costs = weigh_features(candidates.features, scales.second_pass(self.rescorers))
        temperature = scales.temperature or scales.lm_scale
        confidences = np.exp((costs.min(initial=np.inf) - costs) / temperature)
        confidences /= confidences.sum()
        return [
            Hypothesis(candidates.texts[index], float(confidences[index]), float(costs[index]))
            for index in np.argsort(costs, kind="stable")
        ]

    def timings(self, path: LatticePath, heard: InputT) -> list[WordTiming]:
        """Align a path's words with the frames.

        Args:
            path: A path that was found for these frames.
            heard: The utterance, as the first pass takes it.

        Returns:
            Each word, with the first frame of its first token and the frame after its last. The
            words of a multiword share their token's frames evenly.
        """
        assert self._aligner, "timings need the graph's lexicon"
        token_starts, token_ends = self._align_tokens(path, heard)
        token_spans = self._aligner.align(path).spans
        spans: list[tuple[float, float]] = []
        for (label, _), (first, stop) in zip(path.outputs, token_spans, strict=False):
            start = int(token_starts[min(first, stop - 1)])
            end = int(token_ends[stop - 1])
            num_words = self._count_words_started(label)
            if num_words > 1:
                edges = np.linspace(start, end, num_words + 1).tolist()
                spans += pairwise(edges)
            elif num_words == 0 and spans:  # a later piece of an unseen word
                word_start, _ = spans.pop()
                spans.append((word_start, end))
            else:
                spans.append((start, end))
        return [
            WordTiming(self._join_words([word]), *span)
            for word, span in zip(path.words, spans, strict=False)
        ]

    @abstractmethod
    def _find_paths(
        self, heard: InputT, scales: Scales, depth: int, within: float
    ) -> list[LatticePath]:
        """Return the first pass's best paths, best first. The arguments are those of `search`."""

    @abstractmethod
    def _align_tokens(self, path: LatticePath, heard: InputT) -> tuple[Int64s, Int64s]:
        """Return the first frame of each of a path's tokens, and the frame after its last."""

    def _count_words_started(self, label: int) -> int:
        """Return the number of words that an output label starts."""
        return 1


def _compute_costs(rescorer: Rescorer, texts: list[str]) -> Float64s:
    """Return a rescorer's costs, refusing any that would silently spoil the ranking."""
    costs = np.asarray(rescorer.costs(texts) if texts else [], float)
    if costs.shape != (len(texts),) or not np.isfinite(costs).all():
        raise UserError(f"the rescorer {rescorer.name} must give one finite cost for each text")
    return costs
