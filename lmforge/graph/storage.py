"""Saves and loads graphs and their symbol tables, as files in a folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from lmforge.core.errors import ArtifactError
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS
from lmforge.graph.fst import Fst, read_fst, write_fst
from lmforge.graph.grammar_fst import make_grammar_fst
from lmforge.graph.lexicon_fst import LabeledLexicon, make_lexicon_fst
from lmforge.graph.lg import SearchGraph, compile_graph
from lmforge.graph.oov_loop import OovLoop
from lmforge.ngram.model import NgramModel

# The symbols that end words.txt, as they do Kaldi's.
_TRAILING_SYMBOLS = ("#0", SPECIAL_WORDS[BOS], SPECIAL_WORDS[EOS])


def save_lines(path: Path, lines: Iterable[object]) -> None:
    """Write a UTF-8 file with each item on a line, ended by LF."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def save_symbols(path: Path, symbols: Iterable[str]) -> None:
    """Write an OpenFst symbol table that numbers the symbols from 0."""
    save_lines(path, (f"{symbol} {label}" for label, symbol in enumerate(symbols)))


def save_words(path: Path, words: Sequence[str]) -> None:
    """Write words.txt: the words, followed by #0, <s> and </s>."""
    save_symbols(path, (*words, *_TRAILING_SYMBOLS))


def save_fst(path: Path, fst: Fst) -> None:
    """Write a transducer to a file in OpenFst's binary format."""
    with path.open("wb") as file:
        write_fst(fst, file)


def save_fst_text(path: Path, fst: Fst) -> None:
    """Write a transducer in OpenFst's text format, with integer labels.

    The format takes the first line's source for the start state, so that state is renumbered 0.
    """
    import pyarrow as pa
    from pyarrow import csv

    states = np.arange(fst.num_states, dtype=np.int32)
    states[[0, fst.start]] = fst.start, 0
    sources = states[fst.sources()]
    arcs = [sources, states[fst.nextstates], fst.ilabels, fst.olabels, fst.costs]
    is_final = np.isfinite(fst.finals)
    finals = [states[is_final], fst.finals[is_final]]
    options = csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as file:
        for columns in (arcs, finals):
            table = pa.table({str(index): column for index, column in enumerate(columns)})
            csv.write_csv(table.take(np.argsort(columns[0], kind="stable")), file, options)


def save_graphs(
    folder: Path,
    model: NgramModel,
    labeled_lexicon: LabeledLexicon,
    oov_loop: OovLoop | None = None,
) -> SearchGraph:
    """Compile LG, and write G.fst, L.fst, LG.fst, words.txt and tokens.txt.

    Args:
        folder: An existing folder.
        model: The n-gram model.
        labeled_lexicon: The disambiguated lexicon.
        oov_loop: The loop that spells English words outside the vocabulary.

    Returns:
        LG. Its multiword arcs and its out-of-vocabulary loop are in neither L.fst nor G.fst.

    Raises:
        UserError: The graph would have more states than OpenFst allows.
    """
    graph = compile_graph(model, labeled_lexicon, oov_loop)
    save_fst(folder / "LG.fst", graph.fst)
    save_fst(folder / "G.fst", make_grammar_fst(model, graph.words))
    save_fst(folder / "L.fst", make_lexicon_fst(labeled_lexicon, backoff=len(graph.words)))
    save_words(folder / "words.txt", graph.words)
    save_symbols(folder / "tokens.txt", labeled_lexicon.input_symbols())
    return graph


def load_graph(folder: Path, tokens: Sequence[str]) -> SearchGraph:
    """Load the LG that `save_graphs` wrote.

    Args:
        folder: The folder that has LG.fst and words.txt.
        tokens: The tokens that the graph was compiled over.

    Returns:
        LG.

    Raises:
        UserError: A file is damaged, or the two do not go together.
        OSError: A file cannot be read.
    """
    with (folder / "words.txt").open(encoding="utf-8", newline="\n") as lines:
        symbols = [line.rpartition(" ")[0] for line in lines]
    with (folder / "LG.fst").open("rb") as file:
        fst = read_fst(file, str(folder / "LG.fst"))
    words = tuple(symbols[: -len(_TRAILING_SYMBOLS)])
    if tuple(symbols[len(words) :]) != _TRAILING_SYMBOLS or fst.olabels.max() >= len(words):
        raise ArtifactError("it does not go with LG.fst", folder / "words.txt")
    return SearchGraph(fst, tuple(tokens), words)
