"""The entry point of the pipeline: a recipe's corpus and its models, each made when first used."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lmforge.engine.cache import StageCache
from lmforge.pipeline.lm import UnitModel
from lmforge.pipeline.prepare import Corpus, prepare
from lmforge.recipe import FirstPass, Recipe, Rescoring


@dataclass(frozen=True)
class Pipeline:
    """A recipe on an engine. It gives one `Corpus`, and a `UnitModel` for each kind of unit.

    Attributes:
        stages: The engine and its cache.
        recipe: What to build.
        transcripts: Those of the dev and test speech, to be kept out of the training text.
        counted_order: The order to count up to, if higher than the recipe's. Models of several
            orders then share one set of counts.
        base: A pipeline with the same text, whose corpus this one shares.
    """

    stages: StageCache
    recipe: Recipe
    transcripts: Sequence[str]
    counted_order: int = 0
    base: "Pipeline | None" = None
    _models: dict[str, UnitModel] = field(default_factory=dict, init=False)

    @cached_property
    def corpus(self) -> Corpus:
        """The recipe's text in spoken form."""
        if self.base:
            return self.base.corpus
        return prepare(self.stages, self.recipe, self.transcripts)

    def model(self, units: str) -> UnitModel:
        """Return the model in "char", "word" or "subword" units."""
        if units not in self._models:
            self._models[units] = UnitModel(
                self.stages, self.recipe, self.corpus, units, self.counted_order
            )
        return self._models[units]

    @property
    def first_pass(self) -> UnitModel:
        """The model in the units of the search graph."""
        return self.model(self.recipe.model.units)

    def with_first_pass(self, settings: FirstPass) -> "Pipeline":
        """Return a pipeline over the same corpus, with another first pass and no second pass."""
        changes = {"model": settings, "rescoring": Rescoring(units=[])}
        return replace(self, recipe=self.recipe.model_copy(update=changes), base=self)
