"""The whole flow, from a recipe to a build folder."""

import json
from importlib.metadata import version
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.builds import folder as parts
from lmforge.builds.carry_over import carry_over_tuning
from lmforge.builds.graphs import write_graphs
from lmforge.builds.scales import read_scales_file
from lmforge.builds.text_processor import format_normalizer
from lmforge.core.digests import digest_parts
from lmforge.core.locale import get_locale
from lmforge.engine.cache import get_library_versions, identify_file
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import find_files
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.lexicon import build_lexicon, format_lexicon
from lmforge.lexicon.phones import get_phone_set
from lmforge.metrics.perplexity import score_text
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.mixing.sentence_level import fit_sentence_weights
from lmforge.ngram.npz import save_model
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import Recipe
from lmforge.report import measure, schema
from lmforge.report.pages.rendering import render_report

# Second-pass weights without dev text, chosen on held-out Mandarin news.
_UNTUNED = {"char": 0.7, "word": 0.3, "subword": 0.3}


def build(pipeline: Pipeline, eval_sets: EvalSets, output: Path) -> schema.Report:
    """Make the build, swap it in at `output`, and give its report."""
    stages, recipe = pipeline.stages, pipeline.recipe
    locale, settings = get_locale(recipe.locale), recipe.lexicon
    phones = get_phone_set(locale, settings.phones, settings.sharing)
    entries = read_entries(settings.entries, locale) if settings.entries else ()
    inputs = {file: identify_file(file).size for file in find_files(recipe.inputs)}
    eval_sets.check()

    with atomic_directory(output, parts.MANIFEST, recipe.inputs, parts.ADDED_LATER) as folder:
        read_scales_file(output / parts.SCALES)  # if it is damaged, say so before the long work
        first, corpus = pipeline.first_pass, pipeline.corpus
        for units in recipe.all_units:
            pipeline.model(units).encoder.save(folder / parts.get_units_folder(units))
        (folder / parts.NORMALIZER).write_bytes(format_normalizer(corpus.normalizer).encode())
        _write_json(folder / parts.WORD_COUNTS, first.frequencies)
        _write_json(folder / parts.NAMES, [name._asdict() for name in corpus.names.phrases])
        weights = _write_scorers(pipeline, folder)

        model = first.prune(recipe.model.size)
        with stages.progress("Writing the model and its lexicon"):
            with (folder / parts.MODEL).open("wb") as file:
                write_arpa(model, file)
            added, surface = entries + corpus.names.entries, first.encoder.tokenizer.surface
            lexicon = build_lexicon(model.vocabulary.words, locale, added, surface)
            (folder / parts.LEXICON).write_bytes(format_lexicon(lexicon).encode())
        manifest = _manifest(recipe, inputs, weights, folder)  # graphs have their own
        with stages.progress("Compiling G, L and LG"):
            write_graphs(folder, model, lexicon, phones)
        del model  # the report reads back what was written

        _write_json(folder / parts.MANIFEST, manifest)
        figures = measure.measure_build(pipeline, eval_sets, parts.BuildDir(folder))
        # Only now, so that the figures do not depend on what was in the folder before.
        manifest |= carry_over_tuning(output, folder)
        _write_json(folder / parts.MANIFEST, manifest)
        figures["carried_over"] = manifest["carried_over"]
        _write_json(folder / parts.REPORT, figures)
        (folder / parts.PAGE).write_bytes(render_report(figures).encode())
    return figures


def _write_scorers(pipeline: Pipeline, folder: Path) -> dict[str, float]:
    """Write the second pass's models, one in memory at a time, and give their weights."""
    names, dev, totals = pipeline.recipe.rescoring_units, pipeline.corpus.dev, []
    for units in names:
        model = pipeline.model(units).prune(pipeline.recipe.rescoring_size)
        (path := folder / parts.get_rescorer_file(units)).parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            save_model(model, file)
        if dev:
            totals.append(score_text(model, pipeline.model(units).encoder.sentences(dev)).totals)
        del model
    if totals:
        return dict(zip(names, fit_sentence_weights(totals).tolist(), strict=True))
    return {units: _UNTUNED[units] / sum(_UNTUNED[each] for each in names) for units in names}


def _manifest(
    recipe: Recipe, inputs: dict[str, int], weights: dict[str, float], folder: Path
) -> dict[str, object]:
    return {
        "format": parts.FORMAT,
        "recipe": recipe.model_dump(),
        "rescoring": weights,
        "input_bytes": inputs,
        "sha256": digest_parts(folder),
        "versions": {"lmforge": version("lmforge"), **get_library_versions()},
    }


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(json.dumps(value, ensure_ascii=False, indent=1).encode())
