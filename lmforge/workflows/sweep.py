"""Build a recipe's first pass in many ways from one set of counts, and measure each."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.builds.scales import SIMULATED, TYPED
from lmforge.core.cache import open_expiring_folder
from lmforge.core.errors import UserError
from lmforge.engine.cache import StageCache
from lmforge.metrics.error_rate import Metrics
from lmforge.pipeline.prune import count_ngrams_by_order
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import FirstPass, Recipe, parse_recipe
from lmforge.report.schema import Report
from lmforge.workflows.build import build

MAX_MODELS = 200
_SHARES = (1 / 30, 1 / 10, 1 / 3, 1)  # of the n-grams above the unigrams, if no size is given


@dataclass(frozen=True)
class SweepGrid:
    """The values to try. With none, the recipe's; for sizes, four up to the recipe's."""

    units: Sequence[str] = ()
    orders: Sequence[int] = ()
    smoothings: Sequence[str] = ()
    sizes: Sequence[int] = ()


def plan_sweep(recipe: Recipe, grid: SweepGrid) -> list[FirstPass]:
    """Each kind of model, checked as a recipe's would be."""
    model = recipe.model
    kinds = product(
        dict.fromkeys(grid.units or [model.units]),
        dict.fromkeys(grid.orders or [model.order]),
        dict.fromkeys(grid.smoothings or [model.smoothing]),
    )
    planned = []
    for units, order, smoothing in kinds:
        changes = {"units": units, "order": order, "smoothing": smoothing}
        changes |= {"size": min(grid.sizes or [model.size]), "cutoffs": model.cutoffs[:order]}
        changes |= {} if units == model.units else {"vocabulary": None}
        table = recipe.model_dump() | {"model": model.model_dump() | changes, "rescoring": {}}
        planned.append(parse_recipe(table, "the sweep").model)
        if len(planned) * len(grid.sizes or _SHARES) > MAX_MODELS:
            raise UserError(f"a sweep may have {MAX_MODELS} models; vary less at a time")
    return planned


def sweep(stages: StageCache, recipe: Recipe, grid: SweepGrid) -> Iterator[Metrics]:
    """A row for each model and test set. Sizes past the unpruned model's give one model."""
    planned = plan_sweep(recipe, grid)
    eval_sets = EvalSets.from_recipe(recipe)
    base = Pipeline(
        stages, recipe, eval_sets.transcripts, counted_order=max(model.order for model in planned)
    )
    eval_sets.check()
    if not (base.corpus.tests or recipe.evaluate.speech):
        raise UserError("a sweep needs test text; give the recipe `test` under [evaluate]")
    with tempfile.TemporaryDirectory(dir=open_expiring_folder("scratch")) as scratch:
        for model in planned:
            unpruned = count_ngrams_by_order(stages, base.with_first_pass(model).first_pass.mixture)
            for size in _sizes(grid.sizes, recipe.model.size, unpruned):
                pipeline = base.with_first_pass(model.model_copy(update={"size": size}))
                report = build(pipeline, eval_sets, Path(scratch, "build"))
                yield from ({**_described(model, report), **row} for row in _rows(pipeline, report))


def _sizes(asked: Sequence[int], most: int, unpruned: list[int]) -> list[int]:
    words, whole = unpruned[0], sum(unpruned)
    sizes = asked or [words + round(share * (min(most, whole) - words)) for share in _SHARES]
    return sorted({min(size, whole) for size in sizes})


def _described(model: FirstPass, report: Report) -> Metrics:
    sizes = {"ngrams": sum(report["model"]["ngrams"])}
    sizes |= {"graph_megabytes": report["model"]["graph_megabytes"]}
    return model.model_dump(include={"units", "order", "smoothing"}) | sizes


def _rows(pipeline: Pipeline, report: Report) -> Iterator[Metrics]:
    """Text is judged through the simulated channel, whose errors tell models apart best."""
    for name in pipeline.corpus.tests:
        text, decoded = report["perplexity"][name], report["recognition"]["tests"].get(name)
        row = {"test": name, "input": SIMULATED, "perplexity": text["comparable"]}
        row |= {"oov_rate": text["oov_rate"], "hit_ratios": text["hit_ratios"]}
        if decoded:
            row |= {"typed_error_rate": decoded[TYPED]["error_rate"], **_errors(decoded[SIMULATED])}
        yield row
    for name, figures in report["speech"]["tests"].items() if report["speech"] else ():
        yield {"test": name, "input": "speech", **_errors(figures)}


def _errors(figures: Metrics) -> Metrics:
    web = {"webscore": figures["webscore"]["at"]["1"]} if "webscore" in figures else {}
    return {"error_rate": figures["error_rate"], "interval": figures["interval"], **web}
