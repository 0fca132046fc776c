"""Both passes: search the graph, then rank its n-best list again with the whole models."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.han import join_words
from lmforge.decode.frames import Frames
from lmforge.decode.rescoring import Pronunciations, Scorer, model_costs
from lmforge.decode.search import BEAM, Path, Searcher, Settings
from lmforge.decode.timing import Timed, token_frames
from lmforge.graph.compile import SearchGraph
from lmforge.graph.spellings import Spellings

DEPTH = 20  # hypotheses that the second pass sees

# The columns of `Candidates.features`. Each scorer's cost follows them.
ACOUSTIC, GRAPH, WORDS, PRONUNCIATION, SCORERS = range(5)


@dataclass(frozen=True)
class Scales:
    """What `tune` fits. Costs are natural logs, and the acoustic cost has the scale 1.

    The first pass adds `lm_scale` times the graph's cost, less `insertion_bonus` for each word.
    The second has its own bonus, a scale for the lexicon and one for each model by name; any that
    is not given follows the first pass. Confidences are a softmax of its costs at `temperature`.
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
        """The weight of each feature."""
        return np.array([1, self.lm_scale, -self.insertion_bonus, 0] + [0] * len(scorers), float)

    def second_pass(self, scorers: Sequence[Scorer]) -> Float64s:
        if not scorers:
            return self.first_pass(scorers)
        bonus = self.insertion_bonus if self.rescoring_bonus is None else self.rescoring_bonus
        lexicon = self.lm_scale if self.pronunciation_scale is None else self.pronunciation_scale
        share = self.lm_scale / sum(scorer.weight for scorer in scorers)
        models = [self.model_scales.get(s.name, share * s.weight) for s in scorers]
        return np.array([1, 0, -bonus, lexicon, *models], float)


class Candidates(NamedTuple):
    """Distinct texts in the first pass's order, and their unscaled costs, (texts, features)."""

    texts: list[str]
    features: Float64s
    paths: list[Path]


class Hypothesis(NamedTuple):
    text: str
    confidence: float
    cost: float


class Decoder:
    """Without scorers there is no second pass. It, and timings, need the graph's spellings.

    `text` makes spoken form of a path's words.
    """

    def __init__(
        self,
        graph: SearchGraph,
        scorers: Sequence[Scorer] = (),
        spellings: Spellings | None = None,
        text: Callable[[list[str]], str] = join_words,
        beam: float = BEAM,
    ) -> None:
        self.graph, self.scorers = graph, scorers
        self._text, self._beam = text, beam
        self._searcher = Searcher(graph)
        self._lexicon = Pronunciations(spellings) if spellings else None

    def decode(self, frames: Frames, scales: Scales, nbest: int = 1) -> list[Hypothesis]:
        """Up to `nbest` distinct texts, best first; none if the graph cannot read the frames."""
        return self.rank(self.candidates(frames, scales, max(nbest, DEPTH)), scales)[:nbest]

    def candidates(self, frames: Frames, scales: Scales, depth: int = DEPTH) -> Candidates:
        settings = Settings(scales.lm_scale, scales.insertion_bonus, self._beam)
        if depth > DEPTH:  # a long list was asked for, so keep all that the beam allows
            settings = settings._replace(lattice_beam=self._beam)
        rows: dict[str, tuple[float, ...]] = {}
        paths = []
        for path in self._searcher.search(frames, settings, depth):
            if (text := self._text(path.words)) not in rows:  # or else a dearer segmentation
                lexicon = self._lexicon.cut(path).cost if self._lexicon and self.scorers else 0
                rows[text] = path.acoustic, path.graph, len(path.words), lexicon
                paths.append(path)
        texts = list(rows)
        if not texts:
            return Candidates([], np.empty((0, SCORERS + len(self.scorers))), [])
        models = [model_costs(scorer, texts) for scorer in self.scorers]
        return Candidates(texts, np.column_stack([list(rows.values()), *models]), paths)

    def rank(self, candidates: Candidates, scales: Scales) -> list[Hypothesis]:
        costs = candidates.features @ scales.second_pass(self.scorers)
        shares = np.exp(
            (costs.min(initial=np.inf) - costs) / (scales.temperature or scales.lm_scale)
        )
        shares /= shares.sum()
        return [
            Hypothesis(candidates.texts[place], float(shares[place]), float(costs[place]))
            for place in np.argsort(costs, kind="stable")
        ]

    def timings(self, path: Path, frames: Frames) -> list[Timed]:
        """The frames of each word, from the start of its first token to the end of its last."""
        assert self._lexicon, "timings need the graph's spellings"
        starts, ends = token_frames(frames.onsets, path.tokens)
        spans: list[tuple[int, int]] = []
        for (label, _), (first, end) in zip(
            path.outputs, self._lexicon.cut(path).spans, strict=False
        ):
            goes_on = spans and not self.graph.starts_word[label]
            spans.append((spans.pop()[0] if goes_on else min(first, end - 1), end))
        return [
            Timed(self._text([word]), int(starts[first]), int(ends[end - 1]))
            for word, (first, end) in zip(path.words, spans, strict=False)
        ]
