"""What the targets that search a graph with CTC output share: the check of the tokens, and HLG."""

import re
from dataclasses import replace

from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import get_default_scales, read_scales
from lmforge.core.errors import InputError, option
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.token_lexicons import ModelTokens, summarize_graph
from lmforge.graph.hlg import make_hlg
from lmforge.graph.lg import SearchGraph
from lmforge.graph.tokens.inventory import Coverage, TokenLexicon, get_graph_name

_USE_DECODE = "save its CTC output, and run lmforge decode on that with these " + option("tokens")
_USE_CORRECT = "run lmforge correct on its text, or export " + option("target", "sherpa-replace")


def check_ctc_tokens(tokens: ModelTokens) -> None:
    """Check that sherpa-onnx, WeNet or icefall can search a graph with a model of these tokens.

    Raises:
        InputError: They would ignore the graph, or take another token for the blank.
    """
    table = tokens.table
    if "<|yue|>" in table.tokens or "<|withitn|>" in table.tokens:
        problem = "these are SenseVoice's tokens, for which sherpa-onnx ignores a graph; "
        problem += _USE_CORRECT + ". Or " + _USE_DECODE
    elif any(re.fullmatch(r"\w+@@", token) for token in table.tokens):
        problem = "these are Paraformer's tokens, for which sherpa-onnx ignores a graph; "
        problem += _USE_CORRECT + ", or " + option("target", "hotwords") + " for SeACo-Paraformer"
    elif table.blank:
        problem = f"the blank has the id {table.blank}, but this graph search needs 0; "
        problem += _USE_DECODE
    elif re.fullmatch(r"<unk>|\[UNK\]|\s|▁.*|[^\W_]", table.tokens[0]):
        problem = "it names no blank. If the blank is token 0, name it <blk>. If it comes last, as "
        problem += "NeMo's does, this graph search cannot take it; " + _USE_DECODE
    else:
        return
    raise InputError(problem, tokens.origin)


def compile_ctc_graph(
    build: BuildDir,
    tokens: ModelTokens,
    token_lexicon: TokenLexicon,
    coverage: Coverage,
    options: ExportOptions,
) -> tuple[SearchGraph, ExportResult]:
    """Compile HLG with the options' scales baked in, or else those tuned for these tokens.

    Returns:
        HLG, and the result of an export of it.

    Raises:
        UserError: The model and the lexicon share no word.
    """
    key = get_graph_name(tokens.phone_set or tokens.table)
    tuned = read_scales(build, key)
    lm_scale = tuned.lm_scale if options.lm_scale is None else options.lm_scale
    bonus = tuned.insertion_bonus if options.insertion_bonus is None else options.insertion_bonus
    graph = make_hlg(
        build.model(),
        token_lexicon.lexicon,
        token_lexicon.tokens,
        lm_scale,
        bonus,
        token_lexicon.silence,
        token_lexicon.oov_loop,
    )
    result = summarize_graph(graph.fst, token_lexicon, coverage)
    notes = result.notes
    if options.lm_scale is None and tuned == get_default_scales(key):
        notes += ("the scales are not tuned for these tokens; lmforge tune does that",)
    return graph, replace(result, notes=notes, lm_scale=lm_scale, insertion_bonus=bonus)
