"""Make a build folder from a recipe: write it, tune it, check its names, and measure it."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, TypeVar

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
from lmforge.core.arrays import Float64s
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
from lmforge.report.sources import LogDescription, describe_logs, describe_sources
from lmforge.tokenize.encoder import TextEncoder
from lmforge.workflows.names import check_names
from lmforge.workflows.select_prompts import select_prompts

T = TypeVar("T")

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

    What the first pass does not wait for is made beside it, in forks.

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
    corpus = pipeline.corpus
    (folder / parts.TEXT).mkdir()
    tokens = sum(source.stats.characters for source in corpus.sources.values())
    with ExitStack() as started:

        def start(function: Callable[..., T], *arguments: object) -> Callable[[], T]:
            job = partial(function, pipeline, folder, *arguments)
            return started.enter_context(stages.start_beside(job, tokens))

        finish_units = {
            units: start(_write_units, units)
            for units in recipe.all_units
            if units != first_pass.units
        }
        finish_log_parts = start(_write_log_parts)

        encoder = first_pass.encoder
        with stages.progress("Writing the lexicon"):
            lexicon = _write_lexicon(folder, encoder, corpus)
        _write_text_parts(pipeline, folder)
        by_units = {first_pass.units: _write_units(pipeline, folder, first_pass.units)}
        model = first_pass.prune(recipe.model.size)
        with stages.progress("Writing the model"), (folder / parts.MODEL).open("wb") as file:
            write_arpa(model, file)

        compiling = partial(write_graphs, folder, model, lexicon, phones)
        finish_graphs = started.enter_context(start_in_fork(compiling))
        shares = collect_source_shares(first_pass.mixture, model)
        write_shares(folder, ShareTable(first_pass.sources, shares))
        by_units |= {units: finish() for units, finish in finish_units.items()}
        sources = describe_sources(pipeline, finish_log_parts())
        with stages.progress("Compiling G, L and LG"):
            for written in by_units.values():  # the report needs these, and this core is idle
                written.encoder.tokenizer.load_tables()
            finish_graphs()
    # The graphs keep their own digests.
    digests = {n: each for n, each in digest_parts(folder).items() if not n.startswith("graphs/")}
    manifest = Manifest(
        recipe=recipe.model_dump(),
        rescoring=_weigh_rescorers(recipe.rescoring_units, by_units),
        input_bytes=input_bytes,
        sha256=digests,
        versions={"lmforge": version("lmforge"), **get_library_versions()},
    )
    encoders = {str(units): written.encoder for units, written in by_units.items()}
    return manifest, InMemory(lexicon, encoders), sources


def _write_lexicon(folder: Path, encoder: TextEncoder, corpus: Corpus) -> Lexicon:
    """Write the pronunciations of the first pass's words, and return them."""
    words = encoder.vocabulary.words
    locale = corpus.normalizer.locale
    lexicon = build_lexicon(words, locale, corpus.entries, encoder.tokenizer.surface)
    (folder / parts.LEXICON).write_bytes(format_lexicon(lexicon).encode())
    return lexicon


def _write_text_parts(pipeline: Pipeline, folder: Path) -> None:
    """Write the normaliser, the words' frequencies and the listed names."""
    corpus = pipeline.corpus
    (folder / parts.NORMALIZER).write_bytes(format_normalizer(corpus.normalizer).encode())
    added_rules = find_added_rules(pipeline.recipe.text.additions)
    if added_rules:
        text = "".join(f"{line}\n" for line in read_lines(added_rules))
        (folder / parts.ADDED_RULES).write_bytes(text.encode())
    _write_json(folder / parts.WORD_COUNTS, pipeline.first_pass.frequencies)
    _write_json(folder / parts.NAMES, [name._asdict() for name in corpus.names])


def _write_log_parts(pipeline: Pipeline, folder: Path) -> dict[str, LogDescription]:
    """Write the logs' written forms and prompts, and return each log's part of the report."""
    forms = learn_written_forms(pipeline.stages, pipeline.corpus)
    (folder / parts.WRITTEN_FORMS).write_bytes(forms.format().encode())
    write_prompts(folder, select_prompts(pipeline.stages, pipeline.corpus))
    return describe_logs(pipeline)


class _WrittenUnits(NamedTuple):
    """One kind of unit's encoder, and its rescorer's score of each dev sentence, if it has any."""

    encoder: TextEncoder
    dev_totals: Float64s | None


def _write_units(pipeline: Pipeline, folder: Path, units: str) -> _WrittenUnits:
    """Write one kind of unit's tokenizer and vocabulary, and any second-pass model in it."""
    unit_model = pipeline.model(units)
    encoder = unit_model.encoder
    encoder.save(folder / parts.get_units_folder(units))
    if units not in pipeline.recipe.rescoring_units:
        return _WrittenUnits(encoder, None)
    model = unit_model.prune(pipeline.recipe.rescoring_size)
    path = folder / parts.get_rescorer_file(units)
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        save_model(model, file)
    dev = pipeline.corpus.dev
    return _WrittenUnits(encoder, score_text(model, encoder.sentences(dev)).totals if dev else None)


def _weigh_rescorers(
    all_units: Sequence[str], written: dict[str, _WrittenUnits]
) -> dict[str, float]:
    """Return the weights of the second pass's models: fitted to the dev text, or the defaults."""
    dev_totals = [totals for u in all_units if (totals := written[u].dev_totals) is not None]
    if dev_totals:
        return dict(zip(all_units, fit_sentence_weights(dev_totals).tolist(), strict=True))
    total = sum(_DEFAULT_RESCORING_WEIGHTS[units] for units in all_units)
    return {units: _DEFAULT_RESCORING_WEIGHTS[units] / total for units in all_units}


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(json.dumps(value, ensure_ascii=False, indent=1).encode())
