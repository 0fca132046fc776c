"""The export for WeNet's runtime, whose TLG is HLG under another name.

The runtime prints each output label's symbol as a word. So the graph has neither multiwords nor
the loop for unseen words, whose symbols only lmforge can read.
"""

from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.core.errors import UserError, option
from lmforge.export.ctc import check_ctc_tokens, compile_ctc_graph
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.token_lexicons import (
    format_entry,
    keep_model_words,
    list_entries,
    make_token_lexicon,
    read_model_tokens,
)
from lmforge.graph.fst import EPSILON
from lmforge.graph.storage import save_fst, save_lines, save_symbols, save_words


def write_wenet(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write TLG.fst, its symbol tables and the lexicon that it was made from.

    Raises:
        UserError: No tokens are named, their blank is not first, or they cover too little.
    """
    if not (options.tokens or options.phones):
        raise UserError("WeNet's graph needs the model's units.txt; give it as " + option("tokens"))
    tokens = read_model_tokens(build, options, default_phones="syllable")
    check_ctc_tokens(tokens)
    token_lexicon, coverage = make_token_lexicon(build, tokens, options.min_coverage)
    token_lexicon = keep_model_words(token_lexicon)
    graph, result = compile_ctc_graph(build, tokens, token_lexicon, coverage, options)
    save_fst(folder / "TLG.fst", graph.fst)
    save_symbols(folder / "units.txt", graph.tokens)
    save_symbols(folder / "tokens.txt", (EPSILON, *graph.tokens, "#0"))
    save_words(folder / "words.txt", graph.words)
    entries = list_entries(token_lexicon.lexicon, graph.words)
    save_lines(folder / "lexicon.txt", map(format_entry, entries))
    return result
