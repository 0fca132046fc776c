"""The whole flow, from a recipe to a build folder."""

import hashlib
import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lmforge.core.locale import locale_named
from lmforge.corpus.files import find_files
from lmforge.corpus.output import replacing_folder
from lmforge.evaluate.combination import fit_sentence_weights
from lmforge.evaluate.perplexity import scored
from lmforge.lexicon.lexicon import build_lexicon, format_lexicon
from lmforge.lexicon.phones import phone_set
from lmforge.ngram.arpa_writer import write_arpa
from lmforge.ngram.prune import check_size
from lmforge.ngram.storage import save_model
from lmforge.pipeline import folder as parts
from lmforge.pipeline import report
from lmforge.pipeline.graphs import write_graphs
from lmforge.pipeline.modelling import Modelled, count_units, mix_units, read_models
from lmforge.pipeline.preparing import Prepared, prepare
from lmforge.pipeline.processor import format_normalizer
from lmforge.pipeline.pruning import collect_model
from lmforge.pipeline.recipe import Recipe
from lmforge.pipeline.stages import Stages, file_identity, library_versions
from lmforge.pipeline.tables import read_entries


def build(stages: Stages, recipe: Recipe, output: Path) -> report.Report:
    """Make the build, swap it in at `output`, and give its report."""
    stages, seconds = stages.timed()
    locale, settings = locale_named(recipe.locale), recipe.lexicon
    phones = phone_set(locale, settings.phones, settings.sharing)
    entries = read_entries(settings.entries, locale) if settings.entries else ()
    inputs = [file_identity(file)[:2] for file in find_files(recipe.inputs)]

    with replacing_folder(output, recipe.inputs, parts.ADDED_LATER) as folder:
        given, prepared = read_models(recipe), prepare(stages, recipe)
        models = {}
        for units in dict.fromkeys([recipe.model.units, *recipe.rescoring_units]):
            counts = count_units(stages, recipe, prepared, given, units)
            check_size(_size(recipe, units), counts.units.vocabulary)
            models[units] = mix_units(stages, recipe, prepared, counts)
            counts.units.save(folder / parts.units_folder(units))
        first = models[recipe.model.units]
        (folder / parts.NORMALIZER).write_bytes(format_normalizer(prepared.normalizer).encode())
        _write_json(folder / parts.WORD_COUNTS, first.frequencies)
        second = [models[units] for units in recipe.rescoring_units]
        weights = _write_scorers(stages, recipe, prepared, second, folder)

        model = collect_model(stages, "the model", first.mixture, recipe.model.size, first.names)
        with stages.progress("Writing the model and its lexicon"):
            with (folder / parts.MODEL).open("wb") as file:
                write_arpa(model, file)
            added, surface = entries + prepared.names.entries, first.units.tokenizer.surface
            lexicon = build_lexicon(model.vocabulary.words, locale, added, surface)
            (folder / parts.LEXICON).write_bytes(format_lexicon(lexicon).encode())
        with stages.progress("Compiling G, L and LG"):
            write_graphs(folder, model, lexicon, phones)
        del model, given  # the report reads back what was written

        _write_json(folder / parts.MANIFEST, _manifest(recipe, inputs, weights, folder))
        figures = report.measure_build(stages, recipe, prepared, first, parts.Build(folder))
        figures["seconds"] = seconds
        _write_json(folder / parts.REPORT, figures)
    return figures


def _size(recipe: Recipe, units: str) -> int:
    is_first = units == recipe.model.units
    return recipe.model.size if is_first else recipe.rescoring_size or 1 << 62


def _write_scorers(
    stages: Stages, recipe: Recipe, prepared: Prepared, models: list[Modelled], folder: Path
) -> dict[str, float]:
    """Write the second pass's models, one in memory at a time, and give their weights."""

    def dev_totals() -> Iterator[Any]:
        for each in models:
            name = each.units.tokenizer.units
            label = f"the {name} model for rescoring"
            model = collect_model(stages, label, each.mixture, recipe.rescoring_size, each.names)
            (path := folder / parts.scorer_file(name)).parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                save_model(model, file)
            if prepared.dev:
                yield scored(model, each.units.sentences(prepared.dev)).totals

    totals = list(dev_totals())
    weights = fit_sentence_weights(totals).tolist() if totals else [1 / len(models) for _ in models]
    return dict(zip(recipe.rescoring_units, weights, strict=True))


def _manifest(
    recipe: Recipe, inputs: list[tuple[object, ...]], weights: dict[str, float], folder: Path
) -> dict[str, object]:
    def digest(name: str) -> str:
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return {
        "format": parts.FORMAT,
        "recipe": recipe.model_dump(),
        "rescoring": weights,
        "input_bytes": dict(inputs),
        "sha256": {name: digest(name) for name in (parts.MODEL, parts.LEXICON)},
        "versions": {"lmforge": version("lmforge"), **library_versions()},
    }


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(json.dumps(value, ensure_ascii=False, indent=1).encode())
