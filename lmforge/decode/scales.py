"""The weights with which the decoder's two passes combine their costs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lmforge.decode.nbest import ACOUSTIC, GRAPH, NUM_WORDS, PRONUNCIATION
from lmforge.decode.rescoring import Rescorer, select_ngram_rescorers


@dataclass(frozen=True)
class Scales:
    """The weights of a hypothesis's costs, which `tune` fits. The acoustic cost has the weight 1.

    A second-pass weight that is not given follows the first pass.

    Attributes:
        lm_scale: The weight of the graph's cost in the first pass.
        insertion_bonus: Nats taken off for each word in the first pass.
        model_scales: The weight of each rescorer, by name.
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

    def first_pass(self) -> dict[str, float]:
        """Return the first pass's weight for each feature of an n-best list, by name."""
        return {ACOUSTIC: 1.0, GRAPH: self.lm_scale, NUM_WORDS: -self.insertion_bonus}

    def second_pass(self, rescorers: Sequence[Rescorer]) -> dict[str, float]:
        """Return the final weight for each feature of an n-best list, by name.

        If any rescorers are n-gram models, they and the lexicon replace the graph.
        """
        weights = self.first_pass()
        untuned = {rescorer.name: self.lm_scale for rescorer in rescorers}
        models = select_ngram_rescorers(rescorers)
        if models:
            del weights[GRAPH]
            if self.rescoring_bonus is not None:
                weights[NUM_WORDS] = -self.rescoring_bonus
            weights[PRONUNCIATION] = (
                self.lm_scale if self.pronunciation_scale is None else self.pronunciation_scale
            )
            unit_scale = self.lm_scale / sum(model.weight for model in models)
            untuned |= {model.name: unit_scale * model.weight for model in models}
        for name, scale in untuned.items():
            weights[name] = self.model_scales.get(name, scale)
        return weights
