"""Arcs for tokens that span several words of the language model, such as 你都 for 你 and 都.

L reads one word at a time, so L∘G has no path for such a token. Each is added to LG as a multiword:
one arc between two states of G, which costs what G gives the words in turn, and which ends in the
history that they leave behind.

Every multiword leaves the unigram state. It leaves a longer history only if that history has an
n-gram for its first word, and gives the whole multiword at least MIN_PROBABILITY. From any other
history it is reached by backing off, as a pruned n-gram is.
"""

import math

import numpy as np

from lmforge.core.arrays import Float32s, Int32s, Int64s, kernel
from lmforge.core.search import find_sorted
from lmforge.graph.fst import Fst, insert_arcs
from lmforge.graph.grammar_fst import UNIGRAM_STATE
from lmforge.graph.lexicon_fst import MULTIWORD_START, LabeledLexicon, split_multiword

MIN_PROBABILITY = 1e-3


def add_multiwords(lg: Fst, g: Fst, labeled_lexicon: LabeledLexicon) -> Fst:
    """Add the arcs of the lexicon's multiwords to LG.

    Args:
        lg: L∘G, whose first states are those of G.
        g: The G that it was composed from.
        labeled_lexicon: The lexicon that it was composed from.

    Returns:
        LG with the new arcs, which is not deterministic; or `lg` if there are no multiwords.
    """
    multiwords = [word for word in labeled_lexicon.words if word.startswith(MULTIWORD_START)]
    if not multiwords:
        return lg

    word_labels = {word: label for label, word in enumerate(labeled_lexicon.words)}
    max_cost = -math.log(MIN_PROBABILITY)
    sources = g.sources()
    from_unigram = sources == UNIGRAM_STATE
    likely_arcs = np.flatnonzero(from_unigram | (g.costs <= max_cost))
    arcs_by_word = likely_arcs[np.argsort(g.olabels[likely_arcs], kind="stable")]
    word_offsets = np.searchsorted(
        g.olabels[arcs_by_word], np.arange(len(labeled_lexicon.words) + 1)
    )

    blocks = []
    for multiword in multiwords:
        words = np.array([word_labels[part] for part in split_multiword(multiword)], np.int32)
        first_arcs = arcs_by_word[word_offsets[words[0]] : word_offsets[words[0] + 1]]
        costs, targets = _extend_arcs(g, first_arcs, words[1:])
        kept = from_unigram[first_arcs] | (costs <= max_cost)
        ends = sources[first_arcs[kept]], targets[kept]
        for entry in labeled_lexicon.get_entries(word_labels[multiword]):
            ilabels = np.full(kept.sum(), entry.labels[0], np.int32)
            olabels = np.full(kept.sum(), entry.word, np.int32)
            blocks.append((*ends, ilabels, olabels, costs[kept] + entry.cost))
    return insert_arcs(lg, *map(np.concatenate, zip(*blocks, strict=True)))


@kernel
def _extend_arcs(g: Fst, first_arcs: Int64s, words: Int32s) -> tuple[Float32s, Int32s]:
    """Return the cost and the last state of taking each arc of G, and then reading the words."""
    costs = g.costs[first_arcs]
    states = g.nextstates[first_arcs]
    for path in range(len(first_arcs)):
        position = 0
        while position < len(words):
            start = g.offsets[states[path]]
            end = g.offsets[states[path] + 1]
            arc = find_sorted(g.ilabels, start, end, words[position])
            if arc >= 0:
                position += 1
            else:
                arc = end - 1  # a history's last arc is its back-off
            costs[path] += g.costs[arc]
            states[path] = g.nextstates[arc]
    return costs, states
