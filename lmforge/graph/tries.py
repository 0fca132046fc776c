"""L∘G, composed, determinised and pushed in one step.

The arcs that leave a state of G carry distinct words, so determinising L∘G only ever merges
spellings that start at the same state of G. The result is a trie of spellings for each state.

- Each arc costs what the best word below it costs beyond the best word below its parent, so a
  beam sees the language model from a word's first token.
- A word is output as soon as it is alone in its branch. The rest of the branch is a tail, which
  all arcs of G with that word and target share. That is most of what minimising would save.
"""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int32s, Int64s, kernel
from lmforge.core.errors import UserError
from lmforge.graph.fst import Fst, blank_fst
from lmforge.graph.spellings import Spellings

# G's states come first in the result, and then the tries' other nodes. Each part is written in
# order, so three cursors do: the next arc of a root, the next node, and the next arc of a node.
_ROOT_ARC, _NODE, _NODE_ARC = range(3)


class _Table(NamedTuple):
    """Word w has entries word_starts[w] to word_starts[w + 1]; entry e spells
    labels[starts[e]:starts[e + 1]], and is number ranks[e] in the order of spellings."""

    word_starts: Int64s
    starts: Int64s
    labels: Int32s
    costs: Float32s
    ranks: Int64s
    by_rank: Int64s


def compose(spellings: Spellings, g: Fst) -> Fst:
    """Deterministic if the spellings are disambiguated. If not, those that are shared or start
    another branch off on their last token, so that every word is on a token's arc."""
    table = _table(spellings)
    last_words, tail_starts = _tail_slots(table, g)

    def grow(lg: Fst, first_node_arc: int) -> list[int]:
        cursors = np.array([0, g.num_states, first_node_arc])
        tails = np.zeros(tail_starts[-1], np.int32)
        _grow_tries(g, table, last_words, tail_starts, tails, cursors, lg)
        return list(cursors.tolist())

    root_arcs, num_states, node_arcs = grow(blank_fst(0, 0, 0), 0)
    if num_states >= 2**31:
        raise UserError("the graph would have more states than OpenFst allows; prune the model")
    lg = blank_fst(g.start, num_states, root_arcs + node_arcs)
    lg.finals[: g.num_states] = g.finals
    grow(lg, root_arcs)
    return lg


def _table(spellings: Spellings) -> _Table:
    words, labels, costs = zip(*spellings.entries, strict=True)
    by_rank = np.array(sorted(range(len(labels)), key=labels.__getitem__))
    return _Table(
        np.searchsorted(words, np.arange(len(spellings.words) + 2)),
        np.cumsum([0, *map(len, labels)]),
        np.array([label for spelling in labels for label in spelling], np.int32),
        np.array(costs, np.float32),
        np.argsort(by_rank),
        by_rank,
    )


def _tail_slots(table: _Table, g: Fst) -> tuple[Int32s, Int64s]:
    """A slot for every label of every spelling of each (word, target) pair of G.

    A history is entered only by its last word, so such a pair is known by its target. Only the
    unigram state is entered by many words, and those pairs are known by the word. Returns the
    word of each state, and where the slots start for each state and then for each word.
    """
    last_words = np.zeros(g.num_states, np.int32)
    is_word = g.olabels > 0
    last_words[g.targets[is_word]] = g.olabels[is_word]
    lengths = np.diff(table.starts[table.word_starts])
    return last_words, np.cumsum(np.concatenate(([0], lengths[last_words], lengths)))


@kernel
def _grow_tries(
    g: Fst,
    table: _Table,
    last_words: Int32s,
    tail_starts: Int64s,
    tails: Int32s,
    cursors: Int64s,
    lg: Fst,
) -> None:
    """Write the tries into `lg` at the cursors, or only move the cursors if it has no room.

    `tails` holds, for each slot of `_tail_slots`, the state that reads on from there, or 0.
    """
    word_starts, starts, labels, entry_costs, ranks, by_rank = table
    writing = len(lg.targets) > 0
    # One state's entries in the order of spellings; and by entry, its arc of G and its whole cost.
    entries = np.empty(len(ranks), np.int64)
    arcs = np.empty(len(ranks), np.int64)
    costs = np.empty(len(ranks), np.float32)
    # Its trie, breadth first: each node's range of `entries`, its depth, whether its word is out
    # already, and the cost of its best entry.
    nodes = np.empty((len(labels) + 1, 4), np.int64)
    paid = np.empty(len(labels) + 1, np.float32)

    for state in range(len(g.finals)):
        count = 0
        for entry in range(word_starts[1]):  # silence, as if G had a free loop for it
            entries[count], arcs[entry], costs[entry] = ranks[entry], -1, entry_costs[entry]
            count += 1
        for arc in range(g.offsets[state], g.offsets[state + 1]):
            for entry in range(word_starts[g.ilabels[arc]], word_starts[g.ilabels[arc] + 1]):
                entries[count], arcs[entry] = ranks[entry], arc
                costs[entry] = entry_costs[entry] + g.costs[arc]
                count += 1
        _shell_sort(entries, count)
        for i in range(count):
            entries[i] = by_rank[entries[i]]

        nodes[0, 0], nodes[0, 1], nodes[0, 2], nodes[0, 3], paid[0] = 0, count, 0, 0, 0.0
        node, num_nodes = 0, 1
        while node < num_nodes:
            first, stop, depth = nodes[node, 0], nodes[node, 1], nodes[node, 2]
            part = _NODE_ARC if node else _ROOT_ARC
            if writing:
                lg.offsets[cursors[_NODE] + node - 1 if node else state] = cursors[part]
            while first < stop:
                # The branch: entries first to last, which go on with the same label.
                entry, last = entries[first], first + 1
                arc, position, best = arcs[entry], starts[entry] + depth, costs[entry]
                alone, ends = True, position + 1 == starts[entry + 1]
                while not ends and last < stop:
                    other = entries[last]
                    if labels[starts[other] + depth] != labels[position]:
                        break
                    alone, best = alone and arcs[other] == arc, min(best, costs[other])
                    last += 1

                word, target = (0, state) if arc < 0 else (g.olabels[arc], g.targets[arc])
                if not ends:
                    new = cursors[_NODE] + num_nodes - 1
                    if alone and arc >= 0:
                        key = target if last_words[target] == word else len(last_words) + word
                        slot = tail_starts[key] + position - starts[word_starts[word]]
                        target = tails[slot] = tails[slot] or new
                    else:
                        target = new
                    if target == new:
                        nodes[num_nodes, 0], nodes[num_nodes, 1] = first, last
                        nodes[num_nodes, 2], nodes[num_nodes, 3] = depth + 1, alone
                        paid[num_nodes] = best
                        num_nodes += 1

                if writing:
                    at = cursors[part]
                    lg.ilabels[at], lg.targets[at] = labels[position], target
                    lg.olabels[at] = word if alone and not nodes[node, 3] else 0
                    lg.costs[at] = best - paid[node]
                cursors[part] += 1
                first = last
            node += 1
        cursors[_NODE] += num_nodes - 1


@kernel
def _shell_sort(values: Int64s, count: int) -> None:
    """Most states have two or three entries, for which a library sort's set-up is the cost."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, count):
            value, j = values[i], i
            while j >= gap and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value
