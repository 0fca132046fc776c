"""Build a recipe's first pass in many ways from one set of counts, and measure each."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.core.cache import open_expiring_folder
from lmforge.core.errors import UserError
from lmforge.engine.cache import StageCache
from lmforge.metrics.stats import RecognitionStats
from lmforge.pipeline.prune import count_ngrams_by_order
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import FirstPass, Recipe, parse_recipe
from lmforge.report.schema import Report, SweepRow
from lmforge.workflows.build import build

MAX_MODELS = 200
# The default sizes, as shares of the n-grams above the unigrams.
_DEFAULT_SHARES = (1 / 30, 1 / 10, 1 / 3, 1)


@dataclass(frozen=True)
class SweepGrid:
    """The values to try.

    An empty field stands for the recipe's value, but empty `sizes` for four up to the recipe's.
    """

    units: Sequence[str] = ()
    orders: Sequence[int] = ()
    smoothings: Sequence[str] = ()
    sizes: Sequence[int] = ()


def plan_sweep(recipe: Recipe, grid: SweepGrid) -> list[FirstPass]:
    """Return the settings of each combination of units, order and smoothing.

    Raises:
        UserError: A recipe could not have one of them, or there are over MAX_MODELS models.
    """
    model = recipe.model
    combinations = product(
        dict.fromkeys(grid.units or [model.units]),
        dict.fromkeys(grid.orders or [model.order]),
        dict.fromkeys(grid.smoothings or [model.smoothing]),
    )
    planned = []
    for units, order, smoothing in combinations:
        settings = model.model_dump() | {
            "units": units,
            "order": order,
            "smoothing": smoothing,
            "size": min(grid.sizes or [model.size]),
            "cutoffs": model.cutoffs[:order],
            "vocabulary": model.vocabulary if units == model.units else None,
        }
        table = recipe.model_dump() | {"model": settings, "rescoring": {}}
        planned.append(parse_recipe(table, "the sweep").model)
        if len(planned) * len(grid.sizes or _DEFAULT_SHARES) > MAX_MODELS:
            raise UserError(f"the sweep is over the limit of {MAX_MODELS} models; vary less")
    return planned


def sweep(stages: StageCache, recipe: Recipe, grid: SweepGrid) -> Iterator[SweepRow]:
    """Build each model in a scratch folder, and yield a row for it on each test set.

    Raises:
        UserError: The grid is not valid, or the recipe has no test set.
    """
    planned = plan_sweep(recipe, grid)
    eval_sets = EvalSets.from_recipe(recipe)
    max_order = max(settings.order for settings in planned)
    base = Pipeline(stages, recipe, eval_sets.transcripts, counted_order=max_order)
    eval_sets.check()
    if not (base.corpus.tests or recipe.evaluate.speech):
        raise UserError("a sweep needs test text; give the recipe `test` under [evaluate]")
    with tempfile.TemporaryDirectory(dir=open_expiring_folder("scratch")) as scratch:
        for settings in planned:
            mixture = base.with_first_pass(settings).first_pass.mixture
            unpruned = count_ngrams_by_order(stages, mixture)
            for size in _choose_sizes(grid.sizes, recipe.model.size, unpruned):
                pipeline = base.with_first_pass(settings.model_copy(update={"size": size}))
                report = build(pipeline, eval_sets, Path(scratch, "build"))
                yield from _make_rows(pipeline, report)


def _choose_sizes(asked: Sequence[int], max_size: int, unpruned: list[int]) -> list[int]:
    """Return the sizes to prune to. All those past the unpruned model's become one."""
    unigrams = unpruned[0]
    whole = sum(unpruned)
    prunable = min(max_size, whole) - unigrams
    sizes = asked or [unigrams + round(share * prunable) for share in _DEFAULT_SHARES]
    return sorted({min(size, whole) for size in sizes})


def _make_rows(pipeline: Pipeline, report: Report) -> Iterator[SweepRow]:
    settings = pipeline.recipe.model
    make_row = partial(
        SweepRow,
        units=settings.units,
        order=settings.order,
        smoothing=settings.smoothing,
        ngrams=sum(report.model.ngrams),
        graph_megabytes=report.model.graph_megabytes,
    )
    for name in pipeline.corpus.tests:
        # Text goes through the simulated channel, whose errors tell models apart best.
        row = make_row(test=name, input="simulated")
        row.perplexity = report.perplexity[name].comparable
        row.oov_rate = report.perplexity[name].oov_rate
        row.hit_ratios = report.perplexity[name].hit_ratios
        if name in report.recognition.tests:
            row.typed_error_rate = report.recognition.tests[name].typed.error_rate
            _add_errors(row, report.recognition.tests[name].simulated)
        yield row
    if report.speech:
        for name, stats in report.speech.tests.items():
            row = make_row(test=name, input="speech")
            _add_errors(row, stats)
            yield row


def _add_errors(row: SweepRow, stats: RecognitionStats) -> None:
    row.error_rate = stats.error_rate
    row.interval = stats.interval
    if stats.webscore:
        row.webscore = stats.webscore.at["1"]
