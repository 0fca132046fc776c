"""The export for icefall: a lang_char folder, with L and G as OpenFst text for k2 to read."""

from dataclasses import replace
from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.builds.frequencies import estimate_word_frequencies
from lmforge.export.ctc import check_ctc_tokens
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.token_lexicons import (
    drop_unlikely_entries,
    keep_model_words,
    make_token_lexicon,
    read_model_tokens,
    summarize_graph,
)
from lmforge.graph.grammar_fst import make_grammar_fst
from lmforge.graph.lexicon_fst import UNKNOWN, LabeledLexicon, make_lexicon_fst
from lmforge.graph.lg import BLANK
from lmforge.graph.storage import save_fst_text, save_lines, save_symbols, save_words
from lmforge.graph.tokens.inventory import Coverage, TokenLexicon, measure_coverage
from lmforge.lexicon.lexicon import Entry, Lexicon

_SPECIAL_TOKENS = (BLANK, "<sos/eos>", UNKNOWN)
_UNKNOWN_WORD = "<UNK>"


def write_icefall(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write the symbol tables, the lexicons, L and G.

    With no tokens named, the tokens are the characters of the build's text, for a new model.

    Raises:
        UserError: The tokens' blank is not first, or they cover too little.
    """
    if options.tokens or options.phones:
        tokens = read_model_tokens(build, options, default_phones="syllable").name_space_token()
        check_ctc_tokens(tokens)
        token_lexicon, coverage = make_token_lexicon(build, tokens, options.min_coverage)
    else:
        token_lexicon, coverage = _spell_in_characters(build)
    lexicon = drop_unlikely_entries(keep_model_words(token_lexicon).lexicon)
    if UNKNOWN in token_lexicon.tokens:
        lexicon = replace(lexicon, entries=(*lexicon.entries, Entry(UNKNOWN, (UNKNOWN,))))

    model = build.model()
    plain = LabeledLexicon.of(lexicon, model.vocabulary, token_lexicon.tokens)
    disambiguated = plain.disambiguated()
    words = [_UNKNOWN_WORD if word == UNKNOWN else word for word in plain.words]
    symbols = disambiguated.input_symbols()
    save_symbols(folder / "tokens.txt", symbols)
    save_words(folder / "words.txt", words)
    for name, labeled_lexicon in (("lexicon", plain), ("lexicon_disambig", disambiguated)):
        lines = (
            " ".join((words[entry.word], *(symbols[label] for label in entry.labels)))
            for entry in labeled_lexicon.entries[:-1]  # the last is the back-off loop
        )
        save_lines(folder / f"{name}.txt", lines)
    save_fst_text(folder / "L.fst.txt", make_lexicon_fst(plain, backoff=None))
    save_fst_text(folder / "L_disambig.fst.txt", make_lexicon_fst(disambiguated, len(words)))
    g = make_grammar_fst(model, plain.words, unknown=False)
    save_fst_text(folder / f"G_{model.order}_gram.fst.txt", g)
    return summarize_graph(g, token_lexicon, coverage)


def _spell_in_characters(build: BuildDir) -> tuple[TokenLexicon, Coverage]:
    """Return a lexicon that spells each word of the build's text character by character."""
    frequencies = estimate_word_frequencies(build)
    words = [word for word, frequency in frequencies.items() if frequency]
    lexicon = Lexicon(tuple(Entry(word, tuple(word)) for word in words))
    tokens = (*_SPECIAL_TOKENS, *sorted(set("".join(words))))
    return TokenLexicon(tokens, lexicon), measure_coverage(lexicon, frequencies)
