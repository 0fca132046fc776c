"""The weights with which the decoder's two passes combine their costs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.decode.nbest import ACOUSTIC, GRAPH, PRONUNCIATION, RESCORERS, WORDS
from lmforge.decode.rescoring import Rescorer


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

    def first_pass(self, rescorers: Sequence[Rescorer]) -> Float64s:
        """Return the first pass's weight for each column of `NbestList.features`."""
        weights = np.zeros(RESCORERS + len(rescorers))
        weights[ACOUSTIC] = 1
        weights[GRAPH] = self.lm_scale
        weights[WORDS] = -self.insertion_bonus
        return weights

    def second_pass(self, rescorers: Sequence[Rescorer]) -> Float64s:
        """Return the final weight for each column of `NbestList.features`.

        The rescoring models and the lexicon replace the graph, unless there are no such models.
        """
        weights = self.first_pass(rescorers)
        if not rescorers:
            return weights
        weights[GRAPH] = 0
        if self.rescoring_bonus is not None:
            weights[WORDS] = -self.rescoring_bonus
        weights[PRONUNCIATION] = (
            self.lm_scale if self.pronunciation_scale is None else self.pronunciation_scale
        )
        unit_scale = self.lm_scale / sum(rescorer.weight for rescorer in rescorers)
        for column, rescorer in enumerate(rescorers, RESCORERS):
            weights[column] = self.model_scales.get(rescorer.name, unit_scale * rescorer.weight)
        return weights
