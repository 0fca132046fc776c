"""Decode with a build, and tune its decoder."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lmforge.asr.posterior_files import index_posteriors, match_columns
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.results import Result
from lmforge.asr.text_input import load_text_recognizers, make_text_set
from lmforge.asr.tune import tune_and_save
from lmforge.asr.utterances import (
    MAX_DEV_UTTERANCES,
    Utterance,
    make_transcribed_set,
    sample_evenly,
    sample_texts,
)
from lmforge.builds.folder import BuildDir
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.decode.beam_search import BEAM
from lmforge.decode.columns import ColumnMap, map_columns
from lmforge.graph.tokens.inventory import check_bpe_model, choose_inventory
from lmforge.graph.tokens.token_table import TokenTable, read_token_table
from lmforge.io.files import STANDARD_INPUT, Location, find_files
from lmforge.io.records import read_batches, read_file
from lmforge.metrics.transcript_files import read_transcripts

MAX_NBEST = 1000
MAX_BEAM = 100


@dataclass(frozen=True)
class Columns:
    """What the posteriors' columns stand for: a phone set, a list of tokens, or both.

    With both, the tokens are that set's phones in the acoustic model's own order.
    """

    phones: str | None = None
    tokens: Location | None = None
    bpe_model: Location | None = None

    def __post_init__(self) -> None:
        check_bpe_model(self.phones, self.tokens, self.bpe_model)


@dataclass(frozen=True)
class Search:
    """The options of the search.

    Attributes:
        nbest: The most hypotheses to return for each utterance.
        beam: The width of the first pass, in nats.
        rescore: Whether to run the second pass.
    """

    nbest: int = 1
    beam: float = BEAM
    rescore: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.nbest <= MAX_NBEST:
            raise UserError(option("nbest") + f" must be from 1 to {MAX_NBEST:,}")
        if not 0 < self.beam <= MAX_BEAM:
            raise UserError(option("beam") + f" must be above 0 and at most {MAX_BEAM}")


RECIPE_PHONES = Columns()
BEST_ONLY = Search()


def decode_syllables(
    folder: Path | str,
    paths: Iterable[Location] | None = None,
    options: ReadOptions = PLAIN,
    search: Search = BEST_ONLY,
    drops: Drops | None = None,
    *,
    written: bool = False,
) -> Iterator[Result]:
    """Decode lines of Jyutping or Pinyin, which may lack tones and hold English words.

    Args:
        folder: The build.
        paths: Files, folders or globs. By default, standard input.
        options: How to read them.
        search: The options of the search.
        drops: Counts the records that cannot be read, which are decoded as empty lines.
        written: Give the texts in written form, as the build's log has them.

    Yields:
        A result for each line.

    Raises:
        UserError: A line has something that is neither a syllable nor an English word.
    """
    build = BuildDir(folder)
    denormalizer = build.denormalizer if written else None
    names = find_files(paths) if paths else [STANDARD_INPUT]
    recognizer = Recognizer.load(build, rescore=search.rescore, beam=search.beam)
    for name in names:
        for chunk in read_file(name, options):
            if drops is not None:
                drops.update(chunk.problems.values())
            for index, line in enumerate(chunk.batch.lines()):
                try:
                    emissions = recognizer.parse_syllables("" if index in chunk.problems else line)
                except UserError as error:
                    raise error.at(name, chunk.lines[index]) from None
                hypotheses = recognizer.decode(emissions, search.nbest)
                count = None if options.count_column is None else int(chunk.batch.counts[index])
                result = Result(str(chunk.lines[index]), hypotheses, count)
                yield result.denormalize(denormalizer) if denormalizer else result


def decode_posteriors(
    folder: Path | str,
    paths: Sequence[Location],
    columns: Columns = RECIPE_PHONES,
    search: Search = BEST_ONLY,
    *,
    written: bool = False,
) -> Iterator[Result]:
    """Decode arrays of CTC posteriors, each of shape (frames, tokens).

    Args:
        folder: The build.
        paths: .npy and .npz files, or folders or globs of them.
        columns: What the arrays' columns stand for.
        search: The options of the search.
        written: Give the texts in written form, as the build's log has them.

    Yields:
        A result for each array.

    Raises:
        UserError: An array is damaged or does not fit the columns, or the tokens cover under half
            of the build's text.
    """
    build = BuildDir(folder)
    denormalizer = build.denormalizer if written else None
    column_map = open_column_map(build, columns, partial(match_columns, patterns=paths))
    readers = index_posteriors(paths, column_map)
    recognizer = Recognizer.load(
        build, column_map=column_map, rescore=search.rescore, beam=search.beam
    )
    for key, read_emissions in readers.items():
        hypotheses = recognizer.decode(read_emissions(), search.nbest)
        if not hypotheses:
            warnings.warn(f"{key}: no path through the graph reads these posteriors", stacklevel=2)
        result = Result(key, hypotheses)
        yield result.denormalize(denormalizer) if denormalizer else result


def tune_on_text(
    folder: Path | str, dev: Location, options: ReadOptions = PLAIN, limit: int = MAX_DEV_UTTERANCES
) -> dict[str, dict[str, Any]]:
    """Tune the scales for typed syllables and the simulated channel, and save them in the build.

    Args:
        folder: The build.
        dev: A file of raw text, with a query on each line.
        options: How to read it.
        limit: The most lines to use.

    Returns:
        For "typed" and "simulated", the scales and the dev error rates before and after.

    Raises:
        UserError: No line can be spoken.
    """
    build = BuildDir(folder)
    lines = (line for batch in read_batches([dev], options) for line in batch.lines())
    spoken = build.processor.normalizer.spoken_each(sample_texts(list(lines), 2 * limit))
    texts = sample_texts([text for text in spoken if not isinstance(text, Dropped)], limit)
    if not texts:
        raise InputError("it has no text that can be spoken; give a query on each line", str(dev))
    return {
        kind: tune_and_save(build, recognizer, make_text_set(recognizer, texts)).model_dump()
        for kind, recognizer in load_text_recognizers(build).items()
    }


def tune_on_posteriors(
    folder: Path | str,
    references: Location,
    paths: Sequence[Location],
    columns: Columns = RECIPE_PHONES,
    encoding: str = "utf-8",
    limit: int = MAX_DEV_UTTERANCES,
) -> dict[str, dict[str, Any]]:
    """Tune the scales for one acoustic model, and save them in the build.

    Args:
        folder: The build.
        references: The transcript of each array, by its id.
        paths: .npy and .npz files of dev posteriors, or folders or globs of them.
        columns: What the arrays' columns stand for.
        encoding: The encoding of the references.
        limit: The most arrays to use.

    Returns:
        Under the name of the model's graph, the scales and the dev error rates before and after.

    Raises:
        UserError: There are no arrays, or one is damaged or has no reference.
    """
    build = BuildDir(folder)
    column_map = open_column_map(build, columns, partial(match_columns, patterns=paths))
    readers = index_posteriors(paths, column_map)
    transcripts = read_transcripts(references, encoding)
    missing = [key for key in readers if key not in transcripts]
    if missing:
        problem = f"it has no text for {missing[0]}; start a line with the id of each array"
        raise InputError(problem, str(references))
    if not readers:
        raise InputError("the files hold no posteriors to tune on")
    recognizer = Recognizer.load(build, column_map=column_map)
    utterances = [Utterance(key, transcripts[key], read) for key, read in readers.items()]
    dev = make_transcribed_set(sample_evenly(utterances, limit), recognizer.normalizer)
    return {recognizer.scales_key: tune_and_save(build, recognizer, dev).model_dump()}


def open_column_map(
    build: BuildDir, columns: Columns, fit_width: Callable[[TokenTable], TokenTable]
) -> ColumnMap:
    """Return the map from the columns of some posteriors to the tokens of their graph.

    `fit_width` fits a token file's table to the number of columns that the posteriors have.
    """
    if columns.tokens is None:
        return map_columns(choose_inventory(build.phones, columns.phones, None))
    table = fit_width(read_token_table(columns.tokens, build.locale, columns.bpe_model))
    inventory = choose_inventory(build.phones, columns.phones, table)
    try:
        return map_columns(inventory, table)
    except UserError as error:
        raise error.at(columns.tokens) from None
