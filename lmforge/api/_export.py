"""Export a build for another recogniser."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.builds.frequencies import estimate_word_frequencies
from lmforge.builds.graphs import token_lexicon_for
from lmforge.builds.scales import get_default_scales, read_scales
from lmforge.core.errors import UserError, located
from lmforge.export.kaldi import check_sherpa_onnx_tokens, select_kaldi_phones, write_kaldi
from lmforge.export.sherpa_onnx import write_sherpa_onnx
from lmforge.graph.fst import EPSILON
from lmforge.graph.storage import save_lines
from lmforge.graph.tokens.inventory import (
    Coverage,
    TokenLexicon,
    get_graph_name,
    get_graph_tokens,
    map_to_phones,
    measure_coverage,
)
from lmforge.graph.tokens.token_table import SPELLING_PENALTY, TokenTable, read_token_table
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import Location
from lmforge.lexicon.phones import PhoneSet, get_phone_set

# Each target, and the phone set that it gets if none is named.
TARGETS = {"kaldi": "initial-final", "sherpa-onnx": "syllable"}
_MISSING = "missing.txt"


@dataclass(frozen=True)
class ExportResult:
    """A summary of what `export` wrote.

    Attributes:
        files: The names in the output folder.
        states: The number of states in the search graph, which is Kaldi's LG, or HLG.
        arcs: The number of its arcs.
        coverage: How much of the running text the graph can recognise.
        lm_scale: The scale that is baked into HLG. None for Kaldi.
        insertion_bonus: The bonus that is baked into HLG. None for Kaldi.
        notes: Remarks for the user.
    """

    files: tuple[str, ...]
    states: int
    arcs: int
    coverage: Coverage
    lm_scale: float | None
    insertion_bonus: float | None
    notes: tuple[str, ...]


def export(
    build: Location,
    output: Location,
    target: str,
    *,
    tokens: Location | None = None,
    bpe_model: Location | None = None,
    phones: str | None = None,
    lm_scale: float | None = None,
    insertion_bonus: float | None = None,
    spelling_penalty: float | None = SPELLING_PENALTY,
    silence_probability: float = 0.5,
    min_coverage: float = 0.9,
) -> ExportResult:
    """Write the graphs and the lexicon that another recogniser loads.

    Args:
        build: The build folder.
        output: The folder to write. An earlier export there is replaced.
        target: "kaldi" or "sherpa-onnx".
        tokens: The recogniser's token file, in whose tokens words are spelled.
        bpe_model: The recogniser's SentencePiece model.
        phones: The phone set that words are pronounced in. With `tokens`, those are its phones.
        lm_scale: The language model scale to bake into HLG. By default, the build's.
        insertion_bonus: The bonus for each word, in nats. By default, the build's.
        spelling_penalty: The cost of an unseen English word in HLG, in nats. None rules them out.
        silence_probability: The probability of silence between words, for Kaldi.
        min_coverage: The least share of the running text that the graph must cover.

    Returns:
        A summary of what was written.

    Raises:
        UserError: An option is out of range, the target cannot search a graph with these tokens,
            or the coverage is too low. Nothing is written.
    """
    if target not in TARGETS:
        raise UserError(f"there is no export for {target!r}; use {' or '.join(TARGETS)}")
    if bpe_model and (phones or not tokens):
        raise UserError("--bpe-model goes with the same recogniser's --tokens, and not --phones")
    if target == "kaldi" and (lm_scale, insertion_bonus) != (None, None):
        raise UserError("Kaldi sets its scale and word penalty when it decodes; leave them out")
    _check_ranges(lm_scale, insertion_bonus, spelling_penalty, silence_probability, min_coverage)

    source = BuildDir(build)
    units = None
    if phones or not tokens:
        units = get_phone_set(source.locale, phones or TARGETS[target])
    if tokens:
        table = read_token_table(tokens, source.locale, bpe_model)
        table = replace(table, spelling_penalty=spelling_penalty)
    elif units:
        table = TokenTable(get_graph_tokens(units))

    with _errors_named(str(tokens or build)):
        if target == "kaldi":
            kaldi = select_kaldi_phones(table.graph_tokens, units.units if units else ())
            table = replace(table, tokens=(EPSILON, *kaldi.speech), blank=0)
        else:
            check_sherpa_onnx_tokens(table)
    token_lexicon = _make_token_lexicon(source, table, units)
    covered = measure_coverage(token_lexicon.lexicon, estimate_word_frequencies(source))
    if covered.overall < min_coverage:
        raise located(_describe_poor_coverage(covered, not units), str(tokens or build))

    notes = token_lexicon.notes
    inputs = [path for path in (tokens, bpe_model) if path]
    with atomic_directory(Path(output), _MISSING, inputs) as folder:
        model = source.model()
        if target == "kaldi":
            graph = write_kaldi(
                folder, model, token_lexicon.lexicon, kaldi, units, silence_probability
            )
        else:
            key = get_graph_name(units or table)
            tuned = read_scales(source, key)
            if lm_scale is None and tuned == get_default_scales(key):
                notes += ("the scales are not tuned for these tokens; lmforge tune does that",)
            lm_scale = tuned.lm_scale if lm_scale is None else lm_scale
            insertion_bonus = tuned.insertion_bonus if insertion_bonus is None else insertion_bonus
            graph = write_sherpa_onnx(folder, model, token_lexicon, lm_scale, insertion_bonus)
        save_lines(folder / _MISSING, covered.missing)
        files = tuple(sorted(entry.name for entry in folder.iterdir()))
    fst = graph.fst
    return ExportResult(
        files, fst.num_states, fst.num_arcs, covered, lm_scale, insertion_bonus, notes
    )


def _check_ranges(
    lm_scale: float | None,
    insertion_bonus: float | None,
    spelling_penalty: float | None,
    silence_probability: float,
    min_coverage: float,
) -> None:
    rules = {
        "--lm-scale must be 0 or more": 0 <= (lm_scale or 0) < math.inf,
        "--insertion-bonus must be a finite number": math.isfinite(insertion_bonus or 0),
        "--spelling-penalty must be 0 or more": 0 <= (spelling_penalty or 0) < math.inf,
        "--silence-probability must be from 0 to below 1": 0 <= silence_probability < 1,
        "--min-coverage must be from 0 to 1, such as 0.9": 0 <= min_coverage <= 1,
    }
    for rule, holds in rules.items():
        if not holds:
            raise UserError(rule)


@contextmanager
def _errors_named(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise located(str(error), name) from None


def _make_token_lexicon(build: BuildDir, table: TokenTable, units: PhoneSet | None) -> TokenLexicon:
    """Return the build's lexicon over the table's tokens, which are phones if `units` is given."""
    if units:
        return map_to_phones(build.lexicon(), units, table.tokens)
    return token_lexicon_for(build, table)


def _describe_poor_coverage(covered: Coverage, may_be_phones: bool) -> str:
    hint = "If the tokens are phones, name their set with --phones. " if may_be_phones else ""
    return (
        f"only {covered} can be spelled; the commonest words that cannot are "
        f"{' '.join(covered.missing[:8])}. {hint}To go on without them, lower --min-coverage"
    )
