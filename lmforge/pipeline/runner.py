"""A recipe's large steps. Each runs when it is first needed, after those that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lmforge.core.locale import get_locale
from lmforge.engine.cache import StageCache
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.stolcke import check_size
from lmforge.ngram.unseen import share_among_unseen
from lmforge.pipeline.lm import UnitCounts, UnitModel, count_units, mix_units
from lmforge.pipeline.prepare import Corpus, prepare
from lmforge.pipeline.prune import collect_model
from lmforge.recipe import FirstPass, Recipe, Rescoring


@dataclass
class Pipeline:
    stages: StageCache
    recipe: Recipe
    transcripts: Sequence[str]  # of the dev and test speech, to be kept out of the training text
    counted_order: int = 0  # if higher than the recipe's
    _models: dict[str, UnitModel] = field(default_factory=dict)

    @cached_property
    def corpus(self) -> Corpus:
        return prepare(self.stages, self.recipe, self.transcripts)

    def varied(self, model: FirstPass) -> "Pipeline":
        """For another first pass over the same text, with no second pass."""
        changes = {"model": model, "rescoring": Rescoring(units=[])}
        pipeline = Pipeline(
            self.stages,
            self.recipe.model_copy(update=changes),
            self.transcripts,
            self.counted_order,
        )
        pipeline.corpus = self.corpus
        return pipeline

    def counts(self, units: str) -> UnitCounts:
        return count_units(self.stages, self.recipe, self.corpus, units, self.counted_order)

    def model(self, units: str) -> UnitModel:
        if units not in self._models:
            counts = self.counts(units)
            if units == self.recipe.model.units:
                check_size(self.recipe.model.size, counts.units.vocabulary)
            self._models[units] = mix_units(self.stages, self.recipe, self.corpus, counts)
        return self._models[units]

    @property
    def first_pass(self) -> UnitModel:
        return self.model(self.recipe.model.units)

    def pruned(self) -> NgramModel:
        return self._collected("the model", self.first_pass, self.recipe.model.size)

    def rescorer(self, units: str) -> NgramModel:
        label = f"the {units} model for rescoring"
        return self._collected(label, self.model(units), self.recipe.rescoring_size)

    def _collected(self, label: str, unit_model: UnitModel, size: int | None) -> NgramModel:
        """A small log lacks most characters, and must not find 弌 as likely as 一."""
        model = collect_model(self.stages, label, unit_model.mixture, size, unit_model.names)
        usual = load_dictionary(get_locale(self.recipe.locale)).character_counts
        unseen = {c: count for c, count in usual.items() if c not in unit_model.frequencies}
        return share_among_unseen(model, unseen)
