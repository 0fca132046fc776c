"""Graphs and their symbol tables, as files in a folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lmforge.core.errors import located
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS
from lmforge.graph.compile import SearchGraph, compile_graph
from lmforge.graph.fst import Fst, read_fst, write_fst
from lmforge.graph.grammar import grammar_fst
from lmforge.graph.speller import Speller
from lmforge.graph.spellings import Spellings, lexicon_fst
from lmforge.ngram.model import Model

_AFTER_WORDS = ("#0", SPECIAL_WORDS[BOS], SPECIAL_WORDS[EOS])


def save_lines(path: Path, lines: Iterable[object]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def save_symbols(path: Path, symbols: Iterable[str]) -> None:
    save_lines(path, (f"{symbol} {label}" for label, symbol in enumerate(symbols)))


def save_words(path: Path, words: Sequence[str]) -> None:
    save_symbols(path, (*words, *_AFTER_WORDS))


def save_fst(path: Path, fst: Fst) -> None:
    with path.open("wb") as file:
        write_fst(fst, file)


def save_graphs(
    folder: Path, model: Model, spellings: Spellings, speller: Speller | None = None
) -> SearchGraph:
    """G.fst, L.fst, LG.fst, words.txt and tokens.txt, from disambiguated spellings."""
    graph = compile_graph(model, spellings, speller)
    save_fst(folder / "LG.fst", graph.fst)
    save_fst(folder / "G.fst", grammar_fst(model, graph.words))
    save_fst(folder / "L.fst", lexicon_fst(spellings, backoff=len(graph.words)))
    save_words(folder / "words.txt", graph.words)
    save_symbols(folder / "tokens.txt", spellings.input_symbols())
    return graph


def load_graph(folder: Path, tokens: Sequence[str]) -> SearchGraph:
    with (folder / "words.txt").open(encoding="utf-8", newline="\n") as lines:
        symbols = [line.rpartition(" ")[0] for line in lines]
    with (folder / "LG.fst").open("rb") as file:
        fst = read_fst(file, str(folder / "LG.fst"))
    words = tuple(symbols[: -len(_AFTER_WORDS)])
    if tuple(symbols[len(words) :]) != _AFTER_WORDS or fst.olabels.max() >= len(words):
        raise located("it does not go with LG.fst", str(folder / "words.txt"))
    return SearchGraph(fst, tuple(tokens), words)
