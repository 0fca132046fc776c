"""The export for sherpa-onnx's CTC models, and for kaldi-decoder, which does their search."""

from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.export.ctc import check_ctc_tokens, compile_ctc_graph
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.token_lexicons import (
    format_entry,
    list_entries,
    make_token_lexicon,
    read_model_tokens,
)
from lmforge.graph.storage import save_fst, save_lines, save_symbols


def write_sherpa_onnx(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write HLG.fst, its symbol tables and the lexicon that it was made from.

    Raises:
        UserError: sherpa-onnx cannot search a graph with these tokens, or they cover too little.
    """
    tokens = read_model_tokens(build, options, default_phones="syllable")
    check_ctc_tokens(tokens)
    token_lexicon, coverage = make_token_lexicon(build, tokens, options.min_coverage)
    graph, result = compile_ctc_graph(build, tokens, token_lexicon, coverage, options)
    save_fst(folder / "HLG.fst", graph.fst)
    save_symbols(folder / "tokens.txt", graph.tokens)
    save_symbols(folder / "words.txt", graph.words)
    entries = list_entries(token_lexicon.lexicon, graph.words)
    save_lines(folder / "lexicon.txt", map(format_entry, entries))
    return result
