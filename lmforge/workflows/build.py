"""Make a build folder from a recipe: write it, tune it, check its names, and measure it."""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate_build import tune_build
from lmforge.builds import folder as parts
from lmforge.builds.carry_over import carry_over_tuning
from lmforge.builds.folder import BuildDir, InMemory
from lmforge.builds.graphs import write_graphs
from lmforge.builds.manifest import Manifest
from lmforge.builds.prompts import write_prompts
from lmforge.builds.scales import read_scales_file, write_scales
from lmforge.builds.shares import ShareTable, write_shares
from lmforge.builds.text_processor import format_normalizer
from lmforge.core.digests import digest_parts
from lmforge.core.forks import start_in_fork
from lmforge.core.garbage import collect_rarely
from lmforge.core.locale import get_locale
from lmforge.engine.keys import get_library_versions, identify_file
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import find_files, read_lines
from lmforge.lexicon.lexicon import Lexicon, build_lexicon, format_lexicon
from lmforge.lexicon.phones import get_phone_set
from lmforge.metrics.perplexity import score_text
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.mixing.sentence_level import fit_sentence_weights
from lmforge.ngram.npz import save_model
from lmforge.normalize.additions import find_added_rules
from lmforge.pipeline.estimate import collect_source_shares
from lmforge.pipeline.prepare import Corpus
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.written_forms import learn_written_forms
from lmforge.report.measure import measure_build
from lmforge.report.pages.rendering import render_report
from lmforge.report.schema import Report, SourceReport
from lmforge.report.sources import describe_sources
from lmforge.tokenize.encoder import TextEncoder
from lmforge.workflows.names import check_names
from lmforge.workflows.select_prompts import select_prompts

# The second pass's weights when there is no dev text. They were chosen on held-out Mandarin news.
_DEFAULT_RESCORING_WEIGHTS = {"char": 0.7, "word": 0.3, "subword": 0.3}


@collect_rarely()
def build(pipeline: Pipeline, eval_sets: EvalSets, output: Path) -> Report:
    """Make a build, and return its report.

    Args:
        pipeline: The recipe, on an engine.
        eval_sets: The recipe's documents and speech.
        output: The folder. An earlier build there stays whole until the new one replaces it, and
            hands on the user's tuning.

    Raises:
        UserError: An input is missing or invalid, or `output` holds something else.
    """
    eval_sets.check()
    inputs = pipeline.recipe.inputs
    with atomic_directory(output, parts.MANIFEST, inputs, parts.ADDED_LATER) as folder:
        read_scales_file(output / parts.SCALES)  # if it is damaged, say so before the long work
        manifest, in_memory, sources = _write_parts(pipeline, folder)
        _write_json(folder / parts.MANIFEST, manifest.model_dump())

        # Tuning and the report see what users will load, such as the rounded numbers of lm.arpa.
        written = BuildDir(folder, in_memory)
        with pipeline.stages.progress("Tuning the decoder"):
            tuned = tune_build(written, pipeline.corpus.dev, eval_sets)
        for key, each in tuned.items():
            write_scales(written, key, each.scales)

        names = None
        if pipeline.corpus.names:
            with pipeline.stages.progress("Checking the names"):
                names = check_names(pipeline, written)
            manifest = written.manifest
            _write_json(folder / parts.MANIFEST, manifest.model_dump())
            written = BuildDir(folder, in_memory)

        tuned_on = {key: each.tuned_on for key, each in tuned.items()}
        report = measure_build(pipeline, eval_sets, written, sources, tuned_on, names)

        # This comes last, so that the report does not depend on what was in the folder before.
        manifest.carried_over, manifest.tuned_by_build = carry_over_tuning(output, folder)
        report.carried_over = manifest.carried_over
        _write_json(folder / parts.MANIFEST, manifest.model_dump())
        _write_json(folder / parts.REPORT, report.as_dict())
        (folder / parts.PAGE).write_bytes(render_report(report).encode())
    return report


def _write_parts(
    pipeline: Pipeline, folder: Path
) -> tuple[Manifest, InMemory, dict[str, SourceReport]]:
    """Write the text processor, the models, the lexicon and the graphs.

    The lexicon and the graphs need only one core, so each is made beside the engine's work.

    Returns:
        Their manifest, the parts that need not be read back, and the sources' reports.
    """
    stages = pipeline.stages
    recipe = pipeline.recipe
    # These can fail at once, so they come before the long work.
    locale = get_locale(recipe.locale)
    phones = get_phone_set(locale, recipe.lexicon.phones, recipe.lexicon.sharing)
    input_bytes = {file: identify_file(file).size for file in find_files(recipe.inputs)}

    first_pass = pipeline.first_pass
    pronouncing = partial(_write_lexicon, folder, first_pass.encoder, pipeline.corpus)
    with start_in_fork(pronouncing) as finish_lexicon:
        _write_text_parts(pipeline, folder)
        rescoring_weights = _write_rescorers(pipeline, folder)
        model = first_pass.prune(recipe.model.size)
        with stages.progress("Writing the model and its lexicon"):
            with (folder / parts.MODEL).open("wb") as file:
                write_arpa(model, file)
            lexicon = finish_lexicon()

    with start_in_fork(partial(write_graphs, folder, model, lexicon, phones)) as finish_graphs:
        shares = collect_source_shares(first_pass.mixture, model)
        write_shares(folder, ShareTable(first_pass.sources, shares))
        _write_log_parts(pipeline, folder)
        sources = describe_sources(pipeline)
        with stages.progress("Compiling G, L and LG"):
            finish_graphs()
    # The graphs keep their own digests.
    digests = {n: each for n, each in digest_parts(folder).items() if not n.startswith("graphs/")}
    manifest = Manifest(
        recipe=recipe.model_dump(),
        rescoring=rescoring_weights,
        input_bytes=input_bytes,
        sha256=digests,
        versions={"lmforge": version("lmforge"), **get_library_versions()},
    )
    encoders = {str(units): pipeline.model(units).encoder for units in recipe.all_units}
    return manifest, InMemory(lexicon, encoders), sources


def _write_lexicon(folder: Path, encoder: TextEncoder, corpus: Corpus) -> Lexicon:
    """Write the pronunciations of the first pass's words, and return them."""
    words = encoder.vocabulary.words
    locale = corpus.normalizer.locale
    lexicon = build_lexicon(words, locale, corpus.entries, encoder.tokenizer.surface)
    (folder / parts.LEXICON).write_bytes(format_lexicon(lexicon).encode())
    return lexicon


def _write_text_parts(pipeline: Pipeline, folder: Path) -> None:
    """Write text/: the tokenizers, the normaliser, the words' frequencies and the listed names."""
    corpus = pipeline.corpus
    for units in pipeline.recipe.all_units:
        pipeline.model(units).encoder.save(folder / parts.get_units_folder(units))
    (folder / parts.NORMALIZER).write_bytes(format_normalizer(corpus.normalizer).encode())
    added_rules = find_added_rules(pipeline.recipe.text.additions)
    if added_rules:
        text = "".join(f"{line}\n" for line in read_lines(added_rules))
        (folder / parts.ADDED_RULES).write_bytes(text.encode())
    _write_json(folder / parts.WORD_COUNTS, pipeline.first_pass.frequencies)
    _write_json(folder / parts.NAMES, [name._asdict() for name in corpus.names])


def _write_log_parts(pipeline: Pipeline, folder: Path) -> None:
    """Write what is learned from the logs' whole queries: written forms, and prompts."""
    forms = learn_written_forms(pipeline.stages, pipeline.corpus)
    (folder / parts.WRITTEN_FORMS).write_bytes(forms.format().encode())
    write_prompts(folder, select_prompts(pipeline.stages, pipeline.corpus))


def _write_rescorers(pipeline: Pipeline, folder: Path) -> dict[str, float]:
    """Write the second pass's models, one in memory at a time, and return their weights."""
    all_units = pipeline.recipe.rescoring_units
    dev = pipeline.corpus.dev
    dev_totals = []
    for units in all_units:
        unit_model = pipeline.model(units)
        model = unit_model.prune(pipeline.recipe.rescoring_size)
        path = folder / parts.get_rescorer_file(units)
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            save_model(model, file)
        if dev:
            dev_totals.append(score_text(model, unit_model.encoder.sentences(dev)).totals)
        del model
    if dev_totals:
        return dict(zip(all_units, fit_sentence_weights(dev_totals).tolist(), strict=True))
    total = sum(_DEFAULT_RESCORING_WEIGHTS[units] for units in all_units)
    return {units: _DEFAULT_RESCORING_WEIGHTS[units] / total for units in all_units}


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(json.dumps(value, ensure_ascii=False, indent=1).encode())
