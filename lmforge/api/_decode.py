"""Decode with a build, and tune its decoder."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmforge.asr.evaluate import sample_texts
from lmforge.asr.posterior_files import check_files, match_columns, read_emissions
from lmforge.asr.recognizer import open_decoder
from lmforge.asr.results import Result
from lmforge.asr.text_input import SyllableDecoder
from lmforge.asr.tune import tune_and_save
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, TYPED, read_scales
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError, located
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.decode.beam_search import BEAM
from lmforge.decode.columns import ColumnMap, map_columns
from lmforge.decode.emissions import Emissions
from lmforge.graph.tokens.inventory import get_graph_name, get_graph_tokens
from lmforge.graph.tokens.token_table import read_token_table
from lmforge.io.files import STANDARD_INPUT, Location, find_files
from lmforge.io.records import read_batches, read_file
from lmforge.lexicon.phones import get_phone_set
from lmforge.metrics.error_rate import Metrics
from lmforge.metrics.transcript_files import read_transcripts
from lmforge.metrics.transcripts import normalize_for_scoring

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
        if self.bpe_model and (self.phones or not self.tokens):
            raise UserError("--bpe-model needs the same recogniser's --tokens, without --phones")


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
            raise UserError(f"--nbest must be from 1 to {MAX_NBEST:,}")
        if not 0 < self.beam <= MAX_BEAM:
            raise UserError(f"--beam must be above 0 and at most {MAX_BEAM}")


RECIPE_PHONES = Columns()
BEST_ONLY = Search()


def decode_syllables(
    folder: Path | str,
    paths: Iterable[Location] | None = None,
    options: ReadOptions = PLAIN,
    search: Search = BEST_ONLY,
    drops: Drops | None = None,
) -> Iterator[Result]:
    """Decode lines of Jyutping or Pinyin, which may lack tones and hold English words.

    Args:
        folder: The build.
        paths: Files, folders or globs. By default, standard input.
        options: How to read them.
        search: The options of the search.
        drops: Counts the records that cannot be read, which are decoded as empty lines.

    Yields:
        A result for each line.

    Raises:
        UserError: A line has something that is neither a syllable nor an English word.
    """
    build = BuildDir(folder)
    names = find_files(paths) if paths else [STANDARD_INPUT]
    syllables = SyllableDecoder(build, search.rescore, search.beam)
    scales = read_scales(build, TYPED)
    for name in names:
        for chunk in read_file(name, options):
            if drops is not None:
                drops.update(chunk.problems.values())
            for index, line in enumerate(chunk.batch.lines()):
                try:
                    emissions = syllables.reader.emissions("" if index in chunk.problems else line)
                except UserError as error:
                    raise located(str(error), name, chunk.lines[index]) from None
                found = syllables.decoder.decode(emissions, scales, search.nbest)
                count = None if options.count_column is None else int(chunk.batch.counts[index])
                yield Result(str(chunk.lines[index]), found, count)


def decode_posteriors(
    folder: Path | str,
    paths: Sequence[Location],
    columns: Columns = RECIPE_PHONES,
    search: Search = BEST_ONLY,
) -> Iterator[Result]:
    """Decode arrays of CTC posteriors, each of shape (frames, tokens).

    Args:
        folder: The build.
        paths: .npy and .npz files, or folders or globs of them.
        columns: What the arrays' columns stand for.
        search: The options of the search.

    Yields:
        A result for each array.

    Raises:
        UserError: An array is damaged or does not fit the columns, or the tokens cover under half
            of the build's text.
    """
    build = BuildDir(folder)
    column_map = _layout(build, columns, paths)
    check_files(paths, column_map)
    decoder = open_decoder(build, column_map.inventory, search.rescore, search.beam)
    scales = read_scales(build, get_graph_name(column_map.inventory))
    for key, emissions in read_emissions(paths, column_map):
        found = decoder.decode(emissions, scales, search.nbest)
        if not found:
            warnings.warn(f"{key}: no path through the graph reads these posteriors", stacklevel=2)
        yield Result(key, found)


def tune_on_text(
    folder: Path | str, dev: Location, options: ReadOptions = PLAIN, limit: int = 1000
) -> dict[str, Metrics]:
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
    spoken = map(build.processor.spoken, sample_texts(list(lines), 2 * limit))
    texts = sample_texts([text for text in spoken if not isinstance(text, Dropped)], limit)
    if not texts:
        raise located("it has no text that can be spoken; give a query on each line", str(dev))
    syllables = SyllableDecoder(build)
    return {
        kind: tune_and_save(build, kind, syllables.decoder, syllables.utterances(texts, kind))
        for kind in (TYPED, SIMULATED)
    }


def tune_on_posteriors(
    folder: Path | str,
    references: Location,
    paths: Sequence[Location],
    columns: Columns = RECIPE_PHONES,
    encoding: str = "utf-8",
) -> dict[str, Metrics]:
    """Tune the scales for one acoustic model, and save them in the build.

    Args:
        folder: The build.
        references: The transcript of each array, by its id.
        paths: .npy and .npz files of dev posteriors, or folders or globs of them.
        columns: What the arrays' columns stand for.
        encoding: The encoding of the references.

    Returns:
        Under the name of the model's graph, the scales and the dev error rates before and after.

    Raises:
        UserError: There are no arrays, or one is damaged or has no reference.
    """
    build = BuildDir(folder)
    column_map = _layout(build, columns, paths)
    ids = check_files(paths, column_map)
    transcripts = read_transcripts(references, encoding)
    missing = [key for key in ids if key not in transcripts]
    if missing:
        problem = f"it has no text for {missing[0]}; start a line with the id of each array"
        raise located(problem, str(references))
    if not ids:
        raise UserError("the files hold no posteriors to tune on")
    spoken = {
        key: normalize_for_scoring(transcripts[key], build.processor.normalizer) for key in ids
    }

    def utterances() -> Iterator[tuple[Emissions, str]]:
        return ((emissions, spoken[key]) for key, emissions in read_emissions(paths, column_map))

    key = get_graph_name(column_map.inventory)
    return {key: tune_and_save(build, key, open_decoder(build, column_map.inventory), utterances)}


def _layout(build: BuildDir, columns: Columns, paths: Sequence[Location]) -> ColumnMap:
    """Return the map from the columns of these posteriors to the tokens of their graph."""
    phones = get_phone_set(build.locale, columns.phones) if columns.phones else build.phones
    if columns.tokens is None:
        return map_columns(phones)
    listed = match_columns(read_token_table(columns.tokens, build.locale, columns.bpe_model), paths)
    if not columns.phones and listed.tokens != get_graph_tokens(phones):
        return map_columns(listed)
    try:
        return map_columns(phones, listed)
    except UserError as error:
        raise located(str(error), str(columns.tokens)) from None
