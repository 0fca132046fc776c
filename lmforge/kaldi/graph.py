"""A build's first-pass graph for a GMM-HMM: HCLG over a small version of its language model.

Triphones make a graph many times larger than LG, and slow to compile. The build's rescoring models
make up for what is pruned.
"""

import shutil
from pathlib import Path

import numpy as np

from lmforge.builds.folder import MODEL as ARPA
from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import load_or_make
from lmforge.core.han import is_han
from lmforge.graph.fst import Arc, Fst, add_arcs
from lmforge.graph.grammar_fst import UNIGRAM_STATE, make_grammar_fst
from lmforge.graph.lexicon_fst import LabeledLexicon
from lmforge.graph.storage import save_words
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.lang import HCLG, MODEL, TREE, compile_hclg, label_lexicon
from lmforge.kaldi.model import GmmModel
from lmforge.lexicon.lexicon import Lexicon
from lmforge.ngram.history_probs import estimate_stationary
from lmforge.ngram.pruning.iterative import prune

FIRST_PASS_NGRAMS = 100_000  # beside the unigrams


def install_graph(folder: Path, build: BuildDir, model: GmmModel) -> LabeledLexicon:
    """Put a model and its HCLG in a folder, and return the lexicon that numbers the graph's words.

    The graph is compiled once, and kept with the build's others.

    Raises:
        UserError: The build is damaged, or Kaldi cannot compile the graph.
    """
    for name in (MODEL, TREE):
        (folder / name).write_bytes(model.files[name])
    labeled_lexicon = label_lexicon(model.phones.apply(_select_lexicon(build)), model.phones)

    def load(place: Path) -> LabeledLexicon:
        shutil.copyfile(place / HCLG, folder / HCLG)
        return labeled_lexicon

    def make(place: Path | None) -> LabeledLexicon:
        whole = build.model()
        small = prune(whole, estimate_stationary(whole), len(whole.vocabulary) + FIRST_PASS_NGRAMS)
        grammar = make_grammar_fst(small, labeled_lexicon.words, unknown=False)
        grammar = _add_entry_state(grammar, backoff=len(labeled_lexicon.words))
        compile_hclg(Runner(folder), labeled_lexicon, grammar)
        if place:
            shutil.copyfile(folder / HCLG, place / HCLG)
            save_words(place / "words.txt", labeled_lexicon.words)
        return labeled_lexicon

    sources = model.name, FIRST_PASS_NGRAMS, labeled_lexicon.words
    return load_or_make(build, model.name, sources, load, make)


def _add_entry_state(grammar: Fst, backoff: int) -> Fst:
    """Return an equivalent G, in which words reach the unigrams' state only by backing off.

    Kaldi's composition reads all the arcs of a word's target for each of its phones. With the
    unigrams for a target, the time would grow as the square of the vocabulary.
    """
    entry = grammar.num_states
    is_redirected = (grammar.nextstates == UNIGRAM_STATE) & (grammar.ilabels != backoff)
    redirected = grammar._replace(nextstates=np.where(is_redirected, entry, grammar.nextstates))
    return add_arcs(redirected, [Arc(entry, UNIGRAM_STATE, backoff, 0, 0.0)])


def _select_lexicon(build: BuildDir) -> Lexicon:
    """Return the lexicon without the thousands of characters that the build's text never had.

    They would slow the search. An edited lm.arpa may know any of them, and so keeps all.
    """
    lexicon = build.lexicon()
    if build.is_edited(ARPA):
        return lexicon
    seen = build.word_counts()
    unseen = {word for word in lexicon.readings if len(word) == 1 and is_han(word)} - seen.keys()
    return Lexicon(tuple(entry for entry in lexicon.entries if entry.word not in unseen))
