"""All of a recipe's text, from its files to spoken form."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from lmforge.core.drops import Drops, describe_drops
from lmforge.core.errors import UserError
from lmforge.core.locale import locale_named
from lmforge.normalize.blocklist import Blocklist
from lmforge.normalize.domains import UrlWords, log_words
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.prose import split_sentences
from lmforge.pipeline.engine import commonest, table, union
from lmforge.pipeline.lists import Names, read_blocklist, read_names
from lmforge.pipeline.reading import read_source, source_files
from lmforge.pipeline.recipe import Recipe, Source, Text
from lmforge.pipeline.speaking import Speaker, speak_source
from lmforge.pipeline.stages import Stage, Stages, stage_key
from lmforge.pipeline.tables import read_exceptions, read_translator
from lmforge.pipeline.texts import (
    DEV,
    TEST,
    TEXTS,
    TRAIN,
    WORDS,
    Tally,
    among,
    excluding,
    sample,
    tally,
    with_role,
)

MOST_HELD_OUT = 50_000  # sentences of each dev or test set; more are sampled
_MOST_URL_WORDS = 20_000
_FEWEST_QUERIES = 3  # a word in fewer may be private, and the build keeps these words
_LATIN_WORD = re.compile(r"(?<![!-~])[A-Za-z]{3,30}(?![!-~])")


@dataclass(frozen=True)
class Spoken:
    """A log also has its records as typed, and what spoke them."""

    stage: Stage
    tally: Tally
    log: tuple[Stage, Speaker] | None = None


@dataclass(frozen=True)
class Prepared:
    """`sources` holds all but ARPA models. Dev and test text are small, and on the driver."""

    normalizer: Normalizer
    sources: dict[str, Spoken]
    names: Names
    dev: list[str]
    tests: dict[str, list[str]]
    test_drops: dict[str, Drops]


def prepare(stages: Stages, recipe: Recipe, transcripts: Sequence[str] = ()) -> Prepared:
    """`transcripts` are those of the dev and test speech, as they are written."""
    exceptions = read_exceptions(recipe.text.exceptions) if recipe.text.exceptions else ()
    plain = Normalizer(locale_named(recipe.locale), exceptions)
    training = {name: s for name, s in recipe.sources.items() if s.path or s.corpus}
    held_out = {f"test {name}": text for name, text in recipe.evaluate.test.items()}
    held_out |= {"dev text": recipe.evaluate.dev} if recipe.evaluate.dev else {}
    sources = [*training.items(), *((name, _as_source(text)) for name, text in held_out.items())]

    # What can be refused at once is, before any long step.
    files = [source_files(source) for _, source in sources]
    speakers = [_speaker(recipe, source, plain) for _, source in sources]
    names = {
        n: read_names(s.names, s.encoding, plain) for n, s in recipe.sources.items() if s.names
    }

    records = [
        read_source(stages, *each, found) for each, found in zip(sources, files, strict=True)
    ]
    logs = [stage for stage, s in zip(records, training.values(), strict=False) if not s.prose]
    normalizer = replace(plain, url_words=_url_words(stages, logs))
    spoken = []
    for (name, source), stage, speaker in zip(sources, records, speakers, strict=True):
        # Prose does without the log's words, so that a new log does not redo it.
        speaker = speaker if source.prose else replace(speaker, normalizer=normalizer)
        text = _tallied(name, speak_source(stages, name, stage, speaker))
        spoken.append(text if source.prose else replace(text, log=(stage, speaker)))
    texts = dict(zip(training, spoken, strict=False))
    given = dict(zip(held_out, spoken[len(training) :], strict=True))

    dev = _lines(given["dev text"], TRAIN) if recipe.evaluate.dev else []
    dev += (line for text in texts.values() for line in _lines(text, DEV))
    tests = {name: _lines(given[f"test {name}"], TRAIN) for name in recipe.evaluate.test}
    for name, text in texts.items():
        if lines := _lines(text, TEST):
            tests[f"{name}, held out"] = lines
    if recipe.evaluate.exclude_from_training:
        unwanted = sorted({*dev, *_sentences(transcripts, normalizer)}.union(*tests.values()))
        texts = {name: _without(stages, name, text, unwanted) for name, text in texts.items()}
    texts |= {name: _listed(stages, name, listed) for name, listed in names.items()}
    drops = {name: given[f"test {name}"].tally.drops for name in recipe.evaluate.test}
    return Prepared(normalizer, texts, sum(names.values(), Names()), dev, tests, drops)


def seen_in_training(stages: Stages, prepared: Prepared) -> set[str]:
    """The test sentences that some source's training text holds."""
    wanted = sorted({line for lines in prepared.tests.values() for line in lines})
    if not wanted or not prepared.sources:
        return set()
    finding = partial(among, stages.engine.broadcast(pa.array(wanted)))
    training = union([source.stage.data for source in prepared.sources.values()])
    return set(training.map_batches(finding, TEXTS).collect()["text"].to_pylist())


def spoken_set(stages: Stages, name: str, text: Text, normalizer: Normalizer) -> list[str]:
    """A test set alone, as `prepare` gives it."""
    source = _as_source(text)
    records = read_source(stages, name, source, source_files(source))
    spoken = speak_source(stages, name, records, Speaker(normalizer, text.prose))
    return _lines(_tallied(name, spoken), TRAIN)


def _sentences(transcripts: Sequence[str], normalizer: Normalizer) -> Iterator[str]:
    """Each transcript in spoken form: whole, as a log has it, and in sentences, as prose does."""
    for written in map(normalizer.written, transcripts):
        said = normalizer.spoken_each([written, *split_sentences(written)])
        yield from (text for text in said if isinstance(text, str))


def _as_source(text: Text) -> Source:
    return Source.model_construct(**text.model_dump())


def _speaker(recipe: Recipe, source: Source, normalizer: Normalizer) -> Speaker:
    return Speaker(
        normalizer,
        source.prose,
        read_translator(recipe.text.rules) if source.translate else None,
        source.readings,
        read_blocklist(source.blocklist, normalizer) if source.blocklist else Blocklist(),
    )


def _url_words(stages: Stages, logs: list[Stage]) -> UrlWords:
    """The logs' own English words, which help to split their domain names."""

    def found() -> dict[str, int]:
        words = union([log.data for log in logs]).map_batches(_latin_words, WORDS)
        counts = commonest(words.sum_by_key("text"), _MOST_URL_WORDS)
        return {word: counts[word] for word in sorted(counts) if counts[word] >= _FEWEST_QUERIES}

    key = stage_key([], [log.key for log in logs])
    return log_words(stages.small("url-words", key, found)) if logs else ()


def _latin_words(rows: pa.Table) -> Iterator[pa.Table]:
    queries = with_role(rows, TRAIN)["text"].to_pylist()
    found = Counter(word for query in queries for word in set(_LATIN_WORD.findall(query.lower())))
    yield table(WORDS, found.items())


def _tallied(name: str, stage: Stage) -> Spoken:
    counted = tally(stage.data)
    if not counted.occurrences.get(TRAIN):
        fate = f"dropped {describe_drops(counted.drops)}" if counted.drops else "it is empty"
        raise UserError(f"{name} has no text left to use ({fate}); check its files and options")
    return Spoken(stage, counted)


def _lines(text: Spoken, role: str) -> list[str]:
    return sample(text.stage.data, role, text.tally.occurrences.get(role, 0), MOST_HELD_OUT)


def _without(stages: Stages, name: str, text: Spoken, unwanted: list[str]) -> Spoken:
    dropping = partial(excluding, stages.engine.broadcast(pa.array(unwanted, pa.string())))
    key = stage_key([], text.stage.key, unwanted)
    rest = Stage(key, text.stage.location, text.stage.data.map_batches(dropping, TEXTS))
    return replace(_tallied(name, rest), log=text.log)


def _listed(stages: Stages, name: str, names: Names) -> Spoken:
    rows = table(TEXTS, ((TRAIN, text, boost, 1) for text, boost in names.boosts))
    return _tallied(
        name,
        stages.run(
            "spoken",
            "",
            stage_key([], names.boosts),
            TEXTS,
            lambda: stages.engine.distribute(rows).sum_by_key("role", "text"),
        ),
    )
