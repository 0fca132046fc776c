"""A recipe's large steps. Each runs when it is first needed, after those that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lmforge.core.locale import locale_named
from lmforge.engine.cache import Stages
from lmforge.lexicon.dictionary import dictionary
from lmforge.ngram.model import Model
from lmforge.ngram.pruning.stolcke import check_size
from lmforge.ngram.unseen import share_among_unseen
from lmforge.pipeline.lm import Counts, Modelled, count_units, mix_units
from lmforge.pipeline.prepare import Prepared, prepare
from lmforge.pipeline.prune import collect_model
from lmforge.recipe import FirstPass, Recipe, Rescoring


@dataclass
class Steps:
    stages: Stages
    recipe: Recipe
    transcripts: Sequence[str]  # of the dev and test speech, to be kept out of the training text
    counted_order: int = 0  # if higher than the recipe's
    _models: dict[str, Modelled] = field(default_factory=dict)

    @cached_property
    def prepared(self) -> Prepared:
        return prepare(self.stages, self.recipe, self.transcripts)

    def varied(self, model: FirstPass) -> "Steps":
        """For another first pass over the same text, with no second pass."""
        changes = {"model": model, "rescoring": Rescoring(units=[])}
        steps = Steps(
            self.stages,
            self.recipe.model_copy(update=changes),
            self.transcripts,
            self.counted_order,
        )
        steps.prepared = self.prepared
        return steps

    def counts(self, units: str) -> Counts:
        return count_units(self.stages, self.recipe, self.prepared, units, self.counted_order)

    def model(self, units: str) -> Modelled:
        if units not in self._models:
            counts = self.counts(units)
            if units == self.recipe.model.units:
                check_size(self.recipe.model.size, counts.units.vocabulary)
            self._models[units] = mix_units(self.stages, self.recipe, self.prepared, counts)
        return self._models[units]

    @property
    def first_pass(self) -> Modelled:
        return self.model(self.recipe.model.units)

    def pruned(self) -> Model:
        return self._collected("the model", self.first_pass, self.recipe.model.size)

    def scorer(self, units: str) -> Model:
        label = f"the {units} model for rescoring"
        return self._collected(label, self.model(units), self.recipe.rescoring_size)

    def _collected(self, label: str, modelled: Modelled, size: int | None) -> Model:
        """A small log lacks most characters, and must not find 弌 as likely as 一."""
        model = collect_model(self.stages, label, modelled.mixture, size, modelled.names)
        usual = dictionary(locale_named(self.recipe.locale)).character_counts
        unseen = {c: count for c, count in usual.items() if c not in modelled.frequencies}
        return share_among_unseen(model, unseen)
