"""HLG: LG under the CTC topology, for decoders that know nothing of blanks.

A state is a state of LG together with the token being held, or with the blank. A held token may
repeat, and may follow itself as a new token only after a blank. Input labels are token + 1.

The unigram state is entered holding any of V tokens and has an arc for each, which would take V²
arcs. So a wide state's arcs are first moved into blocks, reached by epsilon. Only the block that
has the held token then needs a copy of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lmforge.core.arrays import Int64s, kernel
from lmforge.graph.compile import SearchGraph, compile_graph
from lmforge.graph.fst import Fst, blank_fst
from lmforge.graph.speller import Speller
from lmforge.graph.spellings import Silence, Spellings
from lmforge.lexicon.lexicon import Lexicon
from lmforge.ngram.model import Model

BLOCK = 128  # near the square root of a Chinese unigram state's width


def ctc_graph(
    model: Model,
    lexicon: Lexicon,
    tokens: Sequence[str],
    scale: float,
    bonus: float,
    silence: Silence | None = None,
    speller: Speller | None = None,
) -> SearchGraph:
    """A path costs `scale` times its cost in LG, less `bonus` for each word.

    Spellings are not disambiguated, so each word is on the first frame of one of its tokens:
    sherpa-onnx drops a word that is anywhere else.
    """
    spellings = Spellings.of(lexicon, model.vocabulary, tokens, silence)
    graph = compile_graph(model, spellings, speller)
    lg = graph.fst
    lg.costs[:] = scale * lg.costs - np.float32(bonus) * graph.words_started[lg.olabels]
    lg.finals[np.isfinite(lg.finals)] *= scale
    return replace(graph, fst=add_topology(lg, len(tokens)))


def add_topology(lg: Fst, num_tokens: int, block: int = BLOCK) -> Fst:
    """State q of LG is state q with the blank. The states that hold a token come after those."""
    lg = _split_wide_states(lg, num_tokens, block)
    states, held = np.divmod(_held_pairs(lg, num_tokens), num_tokens)
    widths = np.diff(lg.offsets)
    most_arcs = lg.num_arcs + lg.num_states + widths[states].sum() + 2 * len(states)
    hlg = blank_fst(lg.start, lg.num_states + len(states), most_arcs)
    hlg.finals[:] = np.concatenate((lg.finals, lg.finals[states]))
    held_starts = np.searchsorted(states, np.arange(lg.num_states + 1))
    count = hlg.offsets[-1] = _fill_states(lg, num_tokens, states, held, held_starts, hlg)
    return hlg.with_arcs(slice(count))


def _split_wide_states(lg: Fst, num_tokens: int, block: int) -> Fst:
    sources = lg.sources()
    moved = np.flatnonzero((np.diff(lg.offsets) > 2 * block)[sources] & (lg.ilabels < num_tokens))
    opens_block = (moved - lg.offsets[sources[moved]]) % block == 0
    owners = sources[moved[opens_block]]
    blocks = lg.num_states + np.arange(len(owners), dtype=np.int32)
    sources[moved] = lg.num_states + np.cumsum(opens_block) - 1

    sources = np.concatenate((sources, owners))
    order = np.argsort(sources, kind="stable")
    zeros = np.zeros_like(blocks)
    return Fst(
        lg.start,
        np.pad(lg.finals, (0, len(blocks)), constant_values=np.inf),
        np.cumsum(np.bincount(sources + 1, minlength=lg.num_states + len(blocks) + 1)),
        np.concatenate((lg.ilabels, zeros + num_tokens))[order],
        np.concatenate((lg.olabels, zeros))[order],
        np.concatenate((lg.costs, zeros.astype(np.float32)))[order],
        np.concatenate((lg.targets, blocks))[order],
    )


def _held_pairs(lg: Fst, num_tokens: int) -> Int64s:
    """Each state * num_tokens + token for which the state can be reached holding the token.

    Past an epsilon, the token is forgotten if no arc from there on could repeat it.
    """
    sources, reads = lg.sources(), lg.ilabels < num_tokens
    jump_targets = lg.targets[~reads].astype(np.int64)
    jump_counts = np.bincount(sources[~reads], minlength=lg.num_states)
    jump_stops = np.cumsum(jump_counts)
    at_dead_end = reads & (jump_counts == 0)[sources]
    last_chances = _distinct(sources[at_dead_end] * np.int64(num_tokens) + lg.ilabels[at_dead_end])

    found = [_distinct(lg.targets[reads] * np.int64(num_tokens) + lg.ilabels[reads])]
    while len(found[-1]):
        states, held = np.divmod(found[-1], num_tokens)
        counts = jump_counts[states]
        jumps = np.repeat(jump_stops[states] - np.cumsum(counts), counts) + np.arange(counts.sum())
        pairs = _distinct(jump_targets[jumps] * num_tokens + np.repeat(held, counts))
        can_repeat = np.isin(pairs, last_chances, assume_unique=True)
        found.append(pairs[can_repeat | (jump_counts[pairs // num_tokens] > 0)])
    return _distinct(np.concatenate(found))


def _distinct(keys: Int64s) -> Int64s:
    """np.unique hashes, which is many times slower than this on millions of keys."""
    keys.sort()
    return keys[np.diff(keys, prepend=-1) > 0]


@kernel
def _fill_states(
    lg: Fst, num_tokens: int, states: Int64s, held: Int64s, held_starts: Int64s, hlg: Fst
) -> int:
    """Pair i, in sorted order, is LG's states[i] holding held[i]. Returns the number of arcs."""
    num_free = len(lg.finals)

    def holding(state: int, token: int) -> int:
        low, high = held_starts[state], held_starts[state + 1]
        while low < high:
            middle = (low + high) // 2
            if held[middle] == token:
                return int(num_free + middle)
            low, high = (middle + 1, high) if held[middle] < token else (low, middle)
        return state

    def put(at: int, ilabel: int, olabel: int, cost: float, target: int) -> int:
        hlg.ilabels[at], hlg.olabels[at] = ilabel, olabel
        hlg.costs[at], hlg.targets[at] = cost, target
        return at + 1

    count = 0
    for source in range(len(hlg.finals)):
        pair = source - num_free
        state, token = (source, 0) if pair < 0 else (states[pair], held[pair])
        hlg.offsets[source] = count
        arcs = range(lg.offsets[state], lg.offsets[state + 1])
        for arc in arcs:
            if lg.ilabels[arc] >= num_tokens:
                count = put(count, 0, 0, lg.costs[arc], holding(lg.targets[arc], token))
        count = put(count, 1, 0, 0.0, state)
        owes_loop = token > 0  # it goes in label order, in place of the arcs with that token
        for arc in arcs:
            label = lg.ilabels[arc]
            if owes_loop and label >= token:
                count, owes_loop = put(count, token + 1, 0, 0.0, source), False
            if label != token and label < num_tokens:
                target = holding(lg.targets[arc], label)
                count = put(count, label + 1, lg.olabels[arc], lg.costs[arc], target)
        if owes_loop:
            count = put(count, token + 1, 0, 0.0, source)
    return count
