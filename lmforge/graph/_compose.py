"""L∘G, composed, determinised and weight-pushed in one step.

The arcs that leave a state of G carry distinct words, so determinising L∘G only ever merges
pronunciations that start at the same state of G. The result is a trie for each state.

- Each arc costs what the best word below it costs beyond the best word below its parent, so a
  beam sees the language model from a word's first token.
- A word is output as soon as it is alone in its branch. The rest of the branch is a tail, which
  all arcs of G with that word and target share. That is most of what minimising would save.
"""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int32s, Int64s, kernel
from lmforge.core.errors import UserError
from lmforge.graph.fst import Fst, allocate_fst
from lmforge.graph.lexicon_fst import LabeledLexicon

# G's states, the tries' roots, come first in the result, and then the tries' other nodes. Each part
# is written in order, through a cursor: for the arcs of roots, for nodes, and for their arcs.
_ROOT_ARC_CURSOR, _NODE_CURSOR, _NODE_ARC_CURSOR = range(3)

# The columns of the table of one trie's nodes:
#   _FIRST, _STOP: the range of the sorted entries that pass through the node
#   _DEPTH: the number of labels read on the way to it
#   _WORD_IS_OUTPUT: whether an arc on the way has output the word already
_FIRST, _STOP, _DEPTH, _WORD_IS_OUTPUT, _NUM_COLUMNS = range(5)

_SILENCE_ARC = -1  # silence has no arc of G: it is as if each state had a free loop for it
_NO_TAIL = 0  # state 0 is a root, and so never part of a tail


class _FlatLexicon(NamedTuple):
    """A lexicon as arrays, for the kernel.

    Attributes:
        word_offsets: Word w has the entries from word_offsets[w] up to word_offsets[w + 1].
        label_offsets: Entry e reads labels[label_offsets[e]:label_offsets[e + 1]].
        labels: The input labels of all the entries.
        costs: The cost of each entry.
        ranks: The rank of each entry, when they are sorted by their labels.
        by_rank: The entry that has each rank.
    """

    word_offsets: Int64s
    label_offsets: Int64s
    labels: Int32s
    costs: Float32s
    ranks: Int64s
    by_rank: Int64s


def compose(labeled_lexicon: LabeledLexicon, g: Fst) -> Fst:
    """Compose a lexicon with G.

    Args:
        labeled_lexicon: The numbered lexicon.
        g: G over the lexicon's words.

    Returns:
        LG, whose first states are those of G. It is deterministic if the lexicon is
        disambiguated. If not, a pronunciation that is shared, or is a prefix of another, branches
        off on its last token, so that every word is output on a token's arc.

    Raises:
        UserError: LG would have more states than OpenFst allows.
    """
    lexicon = _flatten(labeled_lexicon)
    last_words, tail_offsets = _allocate_tails(lexicon, g)

    def build_into(lg: Fst, first_node_arc: int) -> Int64s:
        cursors = np.zeros(3, np.int64)
        cursors[_NODE_CURSOR] = g.num_states
        cursors[_NODE_ARC_CURSOR] = first_node_arc
        tails = np.full(tail_offsets[-1], _NO_TAIL, np.int32)
        _build_tries(g, lexicon, last_words, tail_offsets, tails, cursors, lg)
        return cursors

    # A first run, with nowhere to write, measures the result.
    num_root_arcs, num_states, num_node_arcs = build_into(allocate_fst(0, 0, 0), 0).tolist()
    if num_states >= 2**31:
        raise UserError("the graph would have more states than OpenFst allows; prune the model")
    lg = allocate_fst(g.start, num_states, num_root_arcs + num_node_arcs)
    lg.finals[: g.num_states] = g.finals
    build_into(lg, num_root_arcs)
    return lg


def _flatten(labeled_lexicon: LabeledLexicon) -> _FlatLexicon:
    _, places = labeled_lexicon.pronunciations
    by_rank = np.argsort(places, kind="stable")
    return _FlatLexicon(
        word_offsets=labeled_lexicon.word_offsets,
        label_offsets=labeled_lexicon.label_offsets,
        labels=labeled_lexicon.labels,
        costs=labeled_lexicon.costs.astype(np.float32),
        ranks=np.argsort(by_rank),
        by_rank=by_rank,
    )


def _allocate_tails(lexicon: _FlatLexicon, g: Fst) -> tuple[Int32s, Int64s]:
    """Give a slot to every label of every pronunciation of each (word, target) pair of G.

    A history is entered only by its last word, so such a pair is keyed by its target. Only the
    unigram state is entered by many words, and those pairs are keyed by the word.

    Returns:
        The word that enters each state; and the first slot of each state, then of each word.
    """
    last_words = np.zeros(g.num_states, np.int32)
    is_word = g.olabels > 0
    last_words[g.nextstates[is_word]] = g.olabels[is_word]
    num_labels = np.diff(lexicon.label_offsets[lexicon.word_offsets])
    return last_words, np.cumsum(np.concatenate(([0], num_labels[last_words], num_labels)))


@kernel
def _build_tries(
    g: Fst,
    lexicon: _FlatLexicon,
    last_words: Int32s,
    tail_offsets: Int64s,
    tails: Int32s,
    cursors: Int64s,
    lg: Fst,
) -> None:
    """Write each state's trie into `lg` at the cursors. If `lg` is empty, only move the cursors.

    `tails` holds, for each slot of `_allocate_tails`, the state that reads on from there.
    """
    word_offsets, label_offsets, labels, entry_costs, ranks, by_rank = lexicon
    is_writing = len(lg.nextstates) > 0
    # These describe one state of G at a time.
    entries = np.empty(len(ranks), np.int64)  # that leave the state, sorted by their labels
    arc_of = np.empty(len(ranks), np.int64)  # by entry: its arc of G
    cost_of = np.empty(len(ranks), np.float32)  # by entry: its own cost and its arc's
    nodes = np.empty((len(labels) + 1, _NUM_COLUMNS), np.int64)  # the trie, breadth first
    pushed_costs = np.empty(len(labels) + 1, np.float32)  # by node: its best entry's cost

    for state in range(len(g.finals)):
        # Gather the entries of the state's words, and sort them.
        num_entries = 0
        for entry in range(word_offsets[1]):
            entries[num_entries] = ranks[entry]
            arc_of[entry] = _SILENCE_ARC
            cost_of[entry] = entry_costs[entry]
            num_entries += 1
        for arc in range(g.offsets[state], g.offsets[state + 1]):
            for entry in range(word_offsets[g.ilabels[arc]], word_offsets[g.ilabels[arc] + 1]):
                entries[num_entries] = ranks[entry]
                arc_of[entry] = arc
                cost_of[entry] = entry_costs[entry] + g.costs[arc]
                num_entries += 1
        _shell_sort(entries, num_entries)
        for index in range(num_entries):
            entries[index] = by_rank[entries[index]]

        nodes[0, _FIRST] = 0
        nodes[0, _STOP] = num_entries
        nodes[0, _DEPTH] = 0
        nodes[0, _WORD_IS_OUTPUT] = False
        pushed_costs[0] = 0.0
        num_nodes = 1
        node = 0
        while node < num_nodes:
            first = nodes[node, _FIRST]
            stop = nodes[node, _STOP]
            depth = nodes[node, _DEPTH]
            arc_cursor = _NODE_ARC_CURSOR if node else _ROOT_ARC_CURSOR
            if is_writing:
                source = cursors[_NODE_CURSOR] + node - 1 if node else state
                lg.offsets[source] = cursors[arc_cursor]
            while first < stop:
                # Find the branch: the entries from `first` on that go on with the same label.
                entry = entries[first]
                arc = arc_of[entry]
                position = label_offsets[entry] + depth
                is_last_label = position + 1 == label_offsets[entry + 1]
                has_one_word = True
                best_cost = cost_of[entry]
                branch_stop = first + 1
                while not is_last_label and branch_stop < stop:
                    other = entries[branch_stop]
                    if labels[label_offsets[other] + depth] != labels[position]:
                        break
                    has_one_word = has_one_word and arc_of[other] == arc
                    best_cost = min(best_cost, cost_of[other])
                    branch_stop += 1

                # It leads to a state of G, to a tail that exists already, or to a new node.
                word = 0 if arc == _SILENCE_ARC else g.olabels[arc]
                target = state if arc == _SILENCE_ARC else g.nextstates[arc]
                if not is_last_label:
                    new_state = cursors[_NODE_CURSOR] + num_nodes - 1
                    if has_one_word and arc != _SILENCE_ARC:
                        key = target if last_words[target] == word else len(last_words) + word
                        slot = tail_offsets[key] + position - label_offsets[word_offsets[word]]
                        if tails[slot] == _NO_TAIL:
                            tails[slot] = new_state
                        target = tails[slot]
                    else:
                        target = new_state
                    if target == new_state:
                        nodes[num_nodes, _FIRST] = first
                        nodes[num_nodes, _STOP] = branch_stop
                        nodes[num_nodes, _DEPTH] = depth + 1
                        nodes[num_nodes, _WORD_IS_OUTPUT] = has_one_word
                        pushed_costs[num_nodes] = best_cost
                        num_nodes += 1

                if is_writing:
                    new_arc = cursors[arc_cursor]
                    outputs_word = has_one_word and not nodes[node, _WORD_IS_OUTPUT]
                    lg.ilabels[new_arc] = labels[position]
                    lg.olabels[new_arc] = word if outputs_word else 0
                    lg.costs[new_arc] = best_cost - pushed_costs[node]
                    lg.nextstates[new_arc] = target
                cursors[arc_cursor] += 1
                first = branch_stop
            node += 1
        cursors[_NODE_CURSOR] += num_nodes - 1


@kernel
def _shell_sort(values: Int64s, count: int) -> None:
    """Sort the first `count` values in place.

    Most states have two or three entries, for which a library sort's set-up is the main cost.
    """
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for index in range(gap, count):
            value = values[index]
            hole = index
            while hole >= gap and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value
