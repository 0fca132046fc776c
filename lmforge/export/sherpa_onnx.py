"""Write the folder that sherpa-onnx loads."""

from pathlib import Path

from lmforge.export._common import list_entries
from lmforge.graph.hlg import make_hlg
from lmforge.graph.lg import SearchGraph
from lmforge.graph.storage import save_fst, save_lines, save_symbols
from lmforge.graph.tokens.inventory import TokenLexicon
from lmforge.ngram.model import NgramModel


def write_sherpa_onnx(
    folder: Path, model: NgramModel, token_lexicon: TokenLexicon, scale: float, bonus: float
) -> SearchGraph:
    """Write HLG.fst and its symbol tables, for sherpa-onnx and for kaldi-decoder, its search.

    Args:
        folder: An empty folder.
        model: The n-gram model.
        token_lexicon: The lexicon over the acoustic model's tokens.
        scale: The language model scale, which is baked into the costs.
        bonus: The insertion bonus for each word, in nats, which is baked in too.

    Returns:
        HLG.

    Raises:
        UserError: The model and the lexicon share no word.
    """
    graph = make_hlg(
        model,
        token_lexicon.lexicon,
        token_lexicon.tokens,
        scale,
        bonus,
        token_lexicon.silence,
        token_lexicon.oov_loop,
    )
    save_fst(folder / "HLG.fst", graph.fst)
    save_symbols(folder / "tokens.txt", graph.tokens)
    save_symbols(folder / "words.txt", graph.words)
    entries = list_entries(token_lexicon.lexicon, graph.words)
    save_lines(folder / "lexicon.txt", (" ".join((e.word, *e.phones)) for e in entries))
    return graph
