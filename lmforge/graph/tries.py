"""L∘G, composed, determinised and pushed in one step.

The arcs that leave a state of G carry distinct words, so determinising L∘G only ever merges
spellings that start at the same state of G. The result is a trie of spellings for each state.

- Each arc costs what the best word below it costs beyond the best word below its parent, so a
  beam sees the language model from a word's first token.
- A word is output as soon as its spelling is alone in the trie. The rest of the spelling is a
  tail that costs nothing, which all arcs with that word and target share. That is most of what
  minimising would save.
"""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int32s, Int64s, kernel
from lmforge.core.errors import UserError
from lmforge.graph.fst import Fst, blank_fst
from lmforge.graph.spellings import Spellings

# The result has three regions, each written in order: G's states, trie nodes, and tails.
_ROOT_ARC, _NODE, _NODE_ARC, _TAIL, _TAIL_ARC = range(5)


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
    tail_keys, tail_starts = _tail_slots(table, g)
    tails = np.zeros(tail_starts[-1], np.int32)

    sizes = np.array([0, 0, 0, 1, 0])  # state 0 stands for "no tail yet"
    _grow_tries(g, table, tail_keys, tail_starts, tails, sizes, blank_fst(0, 0, 0))
    root_arcs, nodes, node_arcs, _, tail_arcs = sizes.tolist()
    if g.num_states + nodes + tail_arcs >= 2**31:
        raise UserError("the graph would have more states than OpenFst allows; prune the model")

    lg = blank_fst(g.start, g.num_states + nodes + tail_arcs, root_arcs + node_arcs + tail_arcs)
    lg.finals[: g.num_states] = g.finals
    tails[:] = 0
    cursors = np.array([0, g.num_states, root_arcs, g.num_states + nodes, root_arcs + node_arcs])
    _grow_tries(g, table, tail_keys, tail_starts, tails, cursors, lg)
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

    `tails` holds, for each slot of `_tail_slots`, the state that reads the spelling from there on.
    """
    word_starts, starts, labels, entry_costs, ranks, by_rank = table
    writing = len(lg.targets) > 0
    # One state's entries in the order of spellings, and for each entry the arc of G that has it.
    entries = np.empty(len(ranks), np.int64)
    arcs = np.empty(len(ranks), np.int64)
    costs = np.empty(len(ranks), np.float32)
    # Its trie, breadth first: each node's range of `entries`, its depth, and its best entry's cost.
    nodes = np.empty((len(labels) + 1, 3), np.int64)
    paid = np.empty(len(labels) + 1, np.float32)

    def open_state(state: int, region: int) -> None:
        if writing:
            lg.offsets[state] = cursors[region]

    def add_arc(region: int, ilabel: int, olabel: int, cost: float, target: int) -> None:
        arc = cursors[region]
        cursors[region] += 1
        if writing:
            lg.ilabels[arc], lg.olabels[arc] = ilabel, olabel
            lg.costs[arc], lg.targets[arc] = cost, target

    def tail(entry: int, depth: int, word: int, target: int) -> int:
        """The state that reads an entry from `depth` on, and then is at `target`."""
        key = target if last_words[target] == word else len(last_words) + word
        slots = tail_starts[key] - starts[word_starts[word]]
        for position in range(starts[entry + 1] - 1, starts[entry] + depth - 1, -1):
            if not tails[slots + position]:
                tails[slots + position] = cursors[_TAIL]
                open_state(cursors[_TAIL], _TAIL_ARC)
                cursors[_TAIL] += 1
                add_arc(_TAIL_ARC, labels[position], 0, 0.0, target)
            target = tails[slots + position]
        return target

    for state in range(len(g.finals)):
        count = 0
        for arc in range(g.offsets[state] - 1, g.offsets[state + 1]):
            is_silence = arc < g.offsets[state]  # as if each state had a free loop for word 0
            word = 0 if is_silence else g.ilabels[arc]
            for entry in range(word_starts[word], word_starts[word + 1]):
                entries[count], arcs[entry] = ranks[entry], -1 if is_silence else arc
                costs[entry] = entry_costs[entry] + (0 if is_silence else g.costs[arc])
                count += 1
        _shell_sort(entries, count)
        for i in range(count):
            entries[i] = by_rank[entries[i]]

        nodes[0, 0], nodes[0, 1], nodes[0, 2], paid[0] = 0, count, 0, 0.0
        node, num_nodes = 0, 1
        while node < num_nodes:
            first, stop, depth = nodes[node, 0], nodes[node, 1], nodes[node, 2]
            region = _NODE_ARC if node else _ROOT_ARC
            open_state(cursors[_NODE] + node - 1 if node else state, region)
            while first < stop:
                entry = entries[first]
                label, best, last = labels[starts[entry] + depth], costs[entry], first + 1
                if starts[entry] + depth + 1 < starts[entry + 1]:  # one that ends here stays apart
                    while last < stop and labels[starts[entries[last]] + depth] == label:
                        best = min(best, costs[entries[last]])
                        last += 1
                arc = arcs[entry]
                if last > first + 1:
                    word, target = 0, cursors[_NODE] + num_nodes - 1
                    nodes[num_nodes, 0], nodes[num_nodes, 1] = first, last
                    nodes[num_nodes, 2], paid[num_nodes] = depth + 1, best
                    num_nodes += 1
                elif arc < 0:
                    word, target = 0, state
                else:
                    word = g.olabels[arc]
                    target = tail(entry, depth + 1, word, g.targets[arc])
                add_arc(region, label, word, best - paid[node], target)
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
