"""Read all of a recipe's text, and put it in spoken form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pyarrow as pa

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import describe_drops
from lmforge.core.errors import InputError
from lmforge.core.locale import get_locale
from lmforge.engine.base import Dataset
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import make_table, top_k, union
from lmforge.io.files import find_files
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.lexicon import Entry
from lmforge.lexicon.phrases import Phrase, PhraseList, merge_phrases, read_name_files
from lmforge.ngram.support import SUPPORTED
from lmforge.normalize.additions import read_additions
from lmforge.normalize.blocklist import Blocklist, read_blocklist
from lmforge.normalize.normalizer import Normalizer, read_exceptions
from lmforge.normalize.prose import split_sentences
from lmforge.pipeline.normalize import LogReadings, merge_readings, normalize_source, verbalize_log
from lmforge.pipeline.parse import SourceFile, list_source_files
from lmforge.pipeline.read import RawSource, read_source
from lmforge.pipeline.text_table import (
    DEV,
    SUPPORTED_TEXTS,
    TEST,
    TRAIN,
    WORDS,
    SourceStats,
    compute_source_stats,
    exclude_texts,
    merge_by_key,
    sample_occurrences,
    select_role,
    select_supported,
    select_texts,
)
from lmforge.pipeline.url_words import apply_url_words, find_url_words
from lmforge.pipeline.verbalize import TYPED, SourceNormalizer, select_typed
from lmforge.recipe import Recipe, Source, TextFiles
from lmforge.templates.grammar import TemplateGrammar, read_grammar
from lmforge.translate.translator import read_translator

MAX_HELD_OUT = 50_000  # sentences of each dev or test set; more are sampled


@dataclass(frozen=True)
class NormalizedSource:
    """One source or test set after normalisation.

    Attributes:
        stage: Its distinct sentences in spoken form, as SUPPORTED_TEXTS.
        stats: What became of its records.
        private: Whether the support threshold applies to it.
        groups: How many tasks should share its rows when they are grouped.
        log: For a query log, the raw queries and their readings, which the report quotes.
        typed: For a log that is not translated, its queries as typed and as spoken, as TYPED.
    """

    stage: CachedDataset
    stats: SourceStats
    private: bool = False
    groups: int = 1
    log: tuple[RawSource, LogReadings] | None = None
    typed: CachedDataset | None = None


@dataclass(frozen=True)
class Corpus:
    """A recipe's text in spoken form.

    Attributes:
        normalizer: The build's, with the logs' URL words.
        sources: Every source but the ARPA models and the template grammars.
        grammars: The sources that are templates.
        name_lists: The sources that are lists of names.
        entries: The user's own readings: the recipe's entries, and those of names and slot values.
        dev: The dev sentences, given or held out.
        tests: The sentences of each test set, given or held out.
        given_tests: The test sets that the recipe names, as opposed to those held out.
    """

    normalizer: Normalizer
    sources: dict[str, NormalizedSource]
    grammars: dict[str, TemplateGrammar]
    name_lists: dict[str, PhraseList]
    entries: tuple[Entry, ...]
    dev: list[str]
    tests: dict[str, list[str]]
    given_tests: dict[str, NormalizedSource]

    @cached_property
    def names(self) -> tuple[Phrase, ...]:
        """The names of all the lists, each once."""
        return merge_phrases(name for each in self.name_lists.values() for name in each.phrases)


@dataclass(frozen=True)
class _Input:
    """A source or held-out set whose files and side files have passed their first checks."""

    label: str
    source: Source
    files: list[SourceFile]
    source_normalizer: SourceNormalizer


def prepare(stages: StageCache, recipe: Recipe, transcripts: Sequence[str] = ()) -> Corpus:
    """Read and normalise all of a recipe's text.

    Args:
        stages: The engine and its cache.
        recipe: The recipe.
        transcripts: Those of the dev and test speech, as written, for `exclude_from_training`.

    Raises:
        InputError: If a file cannot be read, or leaves no text to use.
    """
    exceptions = read_exceptions(recipe.text.exceptions) if recipe.text.exceptions else ()
    locale = get_locale(recipe.locale)
    entries = read_entries(recipe.lexicon.entries, locale) if recipe.lexicon.entries else ()
    additions = read_additions(recipe.text.additions, locale)
    base_normalizer = Normalizer(locale, exceptions, additions=additions)
    evaluate = recipe.evaluate

    # Every input is opened before any long step, so that most mistakes are refused at once.
    name_lists = {
        name: read_name_files(find_files(source.names), source.encoding, base_normalizer)
        for name, source in recipe.sources.items()
        if source.names
    }
    phrases = [phrase for name_list in name_lists.values() for phrase in name_list.phrases]
    training = {
        name: _open_source(name, source, recipe, base_normalizer, phrases)
        for name, source in recipe.sources.items()
        if source.path or source.query or source.corpus
    }
    test_inputs = {
        name: _open_held_out(f"test {name}", files, base_normalizer)
        for name, files in evaluate.test.items()
    }
    dev_input = _open_held_out("dev text", evaluate.dev, base_normalizer) if evaluate.dev else None
    grammars = {
        name: read_grammar(source.templates, source.slots, source.encoding, base_normalizer)
        for name, source in recipe.sources.items()
        if source.templates
    }

    missing_roles = [role for role, given in ((TEST, test_inputs), (DEV, dev_input)) if not given]
    normalizer, sources = _prepare_training(stages, training, base_normalizer, missing_roles)

    given_tests = {
        name: _prepare_held_out(stages, test_input, normalizer)
        for name, test_input in test_inputs.items()
    }
    tests = {name: _sample_role(test, TRAIN) for name, test in given_tests.items()}
    dev = _sample_role(_prepare_held_out(stages, dev_input, normalizer), TRAIN) if dev_input else []
    for name, source in sources.items():
        dev += _sample_role(source, DEV)
        held_out = _sample_role(source, TEST)
        if held_out:
            tests[f"{name}, held out"] = held_out

    if evaluate.exclude_from_training:
        spoken = _normalize_transcripts(transcripts, normalizer)
        unwanted = sorted({*dev, *spoken}.union(*tests.values()))
        sources = {name: _exclude(stages, name, text, unwanted) for name, text in sources.items()}
    for name, name_list in name_lists.items():
        sources[name] = _make_names_source(stages, name, name_list)
        entries += name_list.entries
    entries += tuple(entry for grammar in grammars.values() for entry in grammar.entries)
    return Corpus(normalizer, sources, grammars, name_lists, entries, dev, tests, given_tests)


def find_seen_in_training(
    stages: StageCache, sources: Mapping[str, NormalizedSource], tests: Mapping[str, list[str]]
) -> set[str]:
    """Return the test sentences that some source's training text holds."""
    wanted = sorted({line for lines in tests.values() for line in lines})
    if not wanted or not sources:
        return set()
    finding = partial(select_texts, stages.engine.broadcast(pa.array(wanted)))
    training = union([source.stage.data for source in sources.values()])
    return set(training.map_batches(finding, SUPPORTED_TEXTS).collect()["text"].to_pylist())


def find_common_queries(corpus: Corpus, limit: int) -> list[str]:
    """Return up to `limit` of each log's commonest training queries, of those that have support."""
    queries: set[str] = set()
    for source in corpus.sources.values():
        if source.log:
            queries.update(top_k(source.stage.data.map_batches(_select_queries, WORDS), limit))
    return sorted(queries)


def _select_queries(rows: pa.Table) -> Iterator[pa.Table]:
    for supported in select_supported(select_role(rows, TRAIN)):
        yield supported.select(WORDS.names)


def normalize_test_set(
    stages: StageCache, name: str, text: TextFiles, normalizer: Normalizer
) -> list[str]:
    """Return one test set's sentences, as `prepare` gives them."""
    test_input = _open_held_out(name, text, normalizer)
    return _sample_role(_prepare_held_out(stages, test_input, normalizer), TRAIN)


def _open_source(
    name: str, source: Source, recipe: Recipe, normalizer: Normalizer, phrases: Sequence[Phrase]
) -> _Input:
    translator = None
    if source.translate:
        listed_names = normalizer.written_each([phrase.written for phrase in phrases])
        translator = read_translator(recipe.text.rules, listed_names, recipe.text.additions)
    source_normalizer = SourceNormalizer(
        normalizer,
        source.prose,
        translator,
        source.readings,
        read_blocklist(source.blocklist, normalizer) if source.blocklist else Blocklist(),
    )
    return _Input(name, source, list_source_files(source), source_normalizer)


def _open_held_out(label: str, text: TextFiles, normalizer: Normalizer) -> _Input:
    source = Source.model_construct(**text.model_dump())
    source_normalizer = SourceNormalizer(normalizer, text.prose)
    return _Input(label, source, list_source_files(source), source_normalizer)


def _prepare_training(
    stages: StageCache,
    inputs: Mapping[str, _Input],
    normalizer: Normalizer,
    missing_roles: Sequence[str],
) -> tuple[Normalizer, dict[str, NormalizedSource]]:
    """Return the normaliser with the logs' URL words, and the training sources in spoken form."""
    raw = {
        name: read_source(stages, name, each.source, each.files, missing_roles)
        for name, each in inputs.items()
    }
    logs = {
        name: verbalize_log(
            stages, name, each.source.path or [name], raw[name], each.source_normalizer
        )
        for name, each in inputs.items()
        if each.source.is_log
    }
    groups = max((raw[name].groups for name in logs), default=1)
    normalizer = replace(normalizer, url_words=find_url_words(stages, [*logs.values()], groups))
    sources = {
        name: _finish_log(stages, each, raw[name], logs[name], normalizer)
        if name in logs
        else _normalize(stages, each, raw[name], normalizer)
        for name, each in inputs.items()
    }
    return normalizer, sources


def _prepare_held_out(stages: StageCache, text: _Input, normalizer: Normalizer) -> NormalizedSource:
    raw = read_source(stages, text.label, text.source, text.files)
    return _normalize(stages, text, raw, normalizer)


def _normalize(
    stages: StageCache, text: _Input, raw: RawSource, normalizer: Normalizer
) -> NormalizedSource:
    source_normalizer = text.source_normalizer
    if text.source.is_log:  # other text does without URL words, so that a new log does not redo it
        source_normalizer = replace(source_normalizer, normalizer=normalizer)
    stage = normalize_source(stages, text.label, raw, source_normalizer)
    stats = _require_text(text.label, stage)
    return NormalizedSource(stage, stats, not text.source.is_public, raw.groups)


def _finish_log(
    stages: StageCache, log: _Input, raw: RawSource, readings: CachedDataset, normalizer: Normalizer
) -> NormalizedSource:
    """Return a log in spoken form, given its readings without the normaliser's URL words."""
    source_normalizer = replace(log.source_normalizer, normalizer=normalizer)
    readings = apply_url_words(stages, readings, source_normalizer, raw.groups)
    stage = merge_readings(stages, log.label, readings, raw.groups)
    typed = readings._replace(data=readings.data.map_batches(select_typed, TYPED))
    return NormalizedSource(
        stage,
        _require_text(log.label, stage),
        private=not log.source.is_public,
        groups=raw.groups,
        log=(raw, LogReadings(normalizer, readings.data)),
        typed=None if source_normalizer.translator else typed,
    )


def _normalize_transcripts(transcripts: Sequence[str], normalizer: Normalizer) -> Iterator[str]:
    """Return each transcript in spoken form: whole, as in a log, and in sentences, as in prose."""
    written = normalizer.written_each(transcripts)
    sentences = [sentence for text in written for sentence in split_sentences(text)]
    return (text for text in normalizer.spoken_each(written + sentences) if isinstance(text, str))


def _require_text(name: str, stage: CachedDataset) -> SourceStats:
    """Return a source's statistics, or refuse it if nothing is left to train on."""
    stats = compute_source_stats(stage.data)
    if not stats.occurrences.get(TRAIN):
        fate = f"dropped {describe_drops(stats.drops)}" if stats.drops else "it is empty"
        raise InputError(f"{name} has no text left to use ({fate}); check its files and options")
    return stats


def _sample_role(text: NormalizedSource, role: str) -> list[str]:
    occurrences = text.stats.occurrences.get(role, 0)
    return sample_occurrences(text.stage.data, role, occurrences, MAX_HELD_OUT)


def _exclude(
    stages: StageCache, name: str, text: NormalizedSource, unwanted: list[str]
) -> NormalizedSource:
    """Return the source without the training sentences that are unwanted."""
    dropping = partial(exclude_texts, stages.engine.broadcast(pa.array(unwanted, pa.string())))
    key = make_stage_key(__name__, text.stage.key, unwanted)
    rest = CachedDataset(
        key, text.stage.location, text.stage.data.map_batches(dropping, SUPPORTED_TEXTS)
    )
    return replace(text, stage=rest, stats=_require_text(name, rest))


def _make_names_source(stages: StageCache, name: str, names: PhraseList) -> NormalizedSource:
    """Return a list of names as a source, in which each name's count is its boost."""
    counts = [(phrase.spoken, round(phrase.boost * COUNT_SCALE)) for phrase in names.phrases]

    def merge() -> Dataset:
        rows = ((TRAIN, text, count, 1, SUPPORTED) for text, count in counts)
        listed = stages.engine.distribute(make_table(SUPPORTED_TEXTS, rows))
        return merge_by_key(listed, 1, "role", "text")

    stage = stages.run("spoken", "", make_stage_key(__name__, counts), SUPPORTED_TEXTS, merge)
    return NormalizedSource(stage, _require_text(name, stage))
