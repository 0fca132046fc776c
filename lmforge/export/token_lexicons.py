"""A build's words in the tokens of the recogniser that it is exported for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lmforge.builds.folder import BuildDir
from lmforge.builds.frequencies import estimate_word_frequencies
from lmforge.builds.graphs import token_lexicon_for
from lmforge.core.errors import InputError, option
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.graph.fst import Fst
from lmforge.graph.lexicon_fst import split_multiword
from lmforge.graph.tokens.inventory import (
    Coverage,
    TokenLexicon,
    choose_inventory,
    get_graph_tokens,
    map_to_phones,
    measure_coverage,
)
from lmforge.graph.tokens.token_table import TokenTable, read_token_table
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import PhoneSet, get_phone_set

MIN_UNWEIGHTED_PROBABILITY = 0.005  # of a spelling, for a lexicon file that has no weights


class ModelTokens(NamedTuple):
    """What a recogniser outputs.

    Attributes:
        table: Its tokens.
        phone_set: The phone set that they are units of, or None if they are characters and pieces.
        origin: The file that they came from, or else the build. Errors name it.
    """

    table: TokenTable
    phone_set: PhoneSet | None
    origin: str

    def name_space_token(self) -> "ModelTokens":
        """Return a copy in which a token that is a space is <space>, as symbol tables need."""
        tokens = tuple("<space>" if token == " " else token for token in self.table.tokens)
        return self._replace(table=replace(self.table, tokens=tokens))


def read_model_tokens(build: BuildDir, options: ExportOptions, default_phones: str) -> ModelTokens:
    """Return the tokens that the options name, or else the units of the default phone set.

    Raises:
        UserError: The token file is malformed, or there is no such phone set.
    """
    table = None
    if options.tokens:
        table = read_token_table(options.tokens, build.locale, options.bpe_model)
        table = replace(table, spelling_penalty=options.spelling_penalty)
    inventory = choose_inventory(get_phone_set(build.locale, default_phones), options.phones, table)
    return ModelTokens(
        table or TokenTable(get_graph_tokens(inventory)),
        inventory if isinstance(inventory, PhoneSet) else None,
        str(options.tokens or build.path),
    )


def make_token_lexicon(
    build: BuildDir, tokens: ModelTokens, min_coverage: float
) -> tuple[TokenLexicon, Coverage]:
    """Return the build's lexicon over a recogniser's tokens, and how much text it covers.

    Raises:
        InputError: It covers less than `min_coverage` of the build's running text.
    """
    if tokens.phone_set:
        token_lexicon = map_to_phones(build.lexicon(), tokens.phone_set, tokens.table.graph_tokens)
    else:
        token_lexicon = token_lexicon_for(build, tokens.table)
    coverage = measure_coverage(token_lexicon.lexicon, estimate_word_frequencies(build))
    if coverage.overall < min_coverage:
        problem = (
            f"only {coverage} can be spelled; the commonest words that cannot are "
            f"{' '.join(coverage.missing[:8])}. "
        )
        if not tokens.phone_set:
            problem += "If the tokens are phones, name their set with " + option("phones") + ". "
        problem += "To go on without them, lower " + option("min_coverage")
        raise InputError(problem, tokens.origin)
    return token_lexicon, coverage


def keep_model_words(token_lexicon: TokenLexicon) -> TokenLexicon:
    """Return the lexicon without multiwords and unseen words, for a tool that prints its words."""
    lexicon = token_lexicon.lexicon
    entries = tuple(entry for entry in lexicon.entries if len(split_multiword(entry.word)) == 1)
    return replace(token_lexicon, lexicon=replace(lexicon, entries=entries), oov_loop=None)


def drop_unlikely_entries(lexicon: Lexicon) -> Lexicon:
    """Return the lexicon without the spellings that would mislead if their weights were lost."""
    entries = (e for e in lexicon.entries if e.probability >= MIN_UNWEIGHTED_PROBABILITY)
    return replace(lexicon, entries=tuple(entries))


def list_entries(lexicon: Lexicon, words: Sequence[str]) -> list[Entry]:
    """Return the lexicon's entries for these words, in the order of the words."""
    return [entry for word in words for entry in lexicon.readings.get(word, ())]


def format_entry(entry: Entry) -> str:
    """Return a line of a lexicon.txt that has no probabilities: the word, and then its tokens."""
    return " ".join((entry.word, *entry.phones))


def summarize_graph(fst: Fst, token_lexicon: TokenLexicon, coverage: Coverage) -> ExportResult:
    """Return the result of an export whose main file is this graph."""
    return ExportResult(
        f"{fst.num_states:,} states, {fst.num_arcs:,} arcs",
        missing=coverage.missing,
        notes=token_lexicon.notes,
        states=fst.num_states,
        arcs=fst.num_arcs,
        coverage=coverage,
    )
