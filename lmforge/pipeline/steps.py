"""A recipe's large steps. Each runs when it is first needed, after those that it rests on."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lmforge.corpus.output import replacing_file
from lmforge.ngram.arpa_writer import write_arpa
from lmforge.ngram.model import Model
from lmforge.ngram.prune import check_size
from lmforge.pipeline.modelling import Counts, Modelled, count_units, mix_units, read_models
from lmforge.pipeline.preparing import Prepared, prepare
from lmforge.pipeline.pruning import collect_model
from lmforge.pipeline.recipe import Recipe
from lmforge.pipeline.stages import Stages
from lmforge.pipeline.unpruned import write_arpa_parts


@dataclass
class Steps:
    stages: Stages
    recipe: Recipe
    _models: dict[str, Modelled] = field(default_factory=dict)

    @cached_property
    def prepared(self) -> Prepared:
        return prepare(self.stages, self.recipe)

    def counts(self, units: str) -> Counts:
        given = read_models(self.recipe) if units == self.recipe.model.units else {}
        return count_units(self.stages, self.recipe, self.prepared, given, units)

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
        first, size = self.first_pass, self.recipe.model.size
        return collect_model(self.stages, "the model", first.mixture, size, first.names)

    def scorer(self, units: str) -> Model:
        second, size = self.model(units), self.recipe.rescoring_size
        label = f"the {units} model for rescoring"
        return collect_model(self.stages, label, second.mixture, size, second.names)

    def write_pruned(self, path: Path) -> None:
        with replacing_file(path, self.recipe.inputs) as file:
            write_arpa(self.pruned(), file)

    def write_unpruned(self, location: str) -> None:
        mixture = self.first_pass.mixture
        with self.stages.progress("Writing the unpruned model"):
            write_arpa_parts(self.stages, mixture, location)
