"""HLG: LG composed with the CTC topology, for decoders that know nothing of blanks.

A state is a state of LG together with the token being held, or with the blank. A held token may
repeat, and may follow itself as a new token only after a blank. Input labels are token + 1.

The unigram state is entered holding any of V tokens and has an arc for each, which would take V²
arcs. So a wide state's arcs are first moved into blocks, reached by epsilon. Only the block that
has the held token then needs a copy of its own.

Here an epsilon arc of LG is one that reads no token: its input label is `num_tokens` or more.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lmforge.core.arrays import Int64s, kernel
from lmforge.core.search import find_sorted
from lmforge.graph.fst import Fst, allocate_fst
from lmforge.graph.lexicon_fst import LabeledLexicon, Silence
from lmforge.graph.lg import SearchGraph, compile_graph
from lmforge.graph.oov_loop import OovLoop
from lmforge.lexicon.lexicon import Lexicon
from lmforge.ngram.model import NgramModel

BLOCK_SIZE = 128  # near the square root of a Chinese unigram state's number of arcs

_BLANK = 0
_EPSILON_LABEL = 0
_BLANK_LABEL = _BLANK + 1


def make_hlg(
    model: NgramModel,
    lexicon: Lexicon,
    tokens: Sequence[str],
    scale: float,
    bonus: float,
    silence: Silence | None = None,
    oov_loop: OovLoop | None = None,
) -> SearchGraph:
    """Compile HLG, with the language model scale and the insertion bonus baked into its costs.

    The lexicon is not disambiguated, so every word is output on an arc that begins a token.
    sherpa-onnx drops a word that is on any other arc.

    Args:
        model: The n-gram model.
        lexicon: Pronunciations over the tokens.
        tokens: The tokens in the order of their ids, with the blank first.
        scale: The weight of LG's costs.
        bonus: Nats taken off for each word.
        silence: The optional token between words.
        oov_loop: The loop that spells English words outside the vocabulary.

    Returns:
        HLG, whose input labels are the tokens' ids plus 1.

    Raises:
        UserError: The model and the lexicon share no word, or the graph would be too large.
    """
    labeled_lexicon = LabeledLexicon.of(lexicon, model.vocabulary, tokens, silence)
    graph = compile_graph(model, labeled_lexicon, oov_loop)
    lg = graph.fst
    lg.costs[:] = scale * lg.costs - np.float32(bonus) * graph.words_started[lg.olabels]
    lg.finals[np.isfinite(lg.finals)] *= scale
    return replace(graph, fst=add_topology(lg, len(tokens)))


def add_topology(lg: Fst, num_tokens: int, block_size: int = BLOCK_SIZE) -> Fst:
    """Compose the CTC topology with LG.

    Args:
        lg: The graph from tokens to words.
        num_tokens: The number of tokens, with the blank.
        block_size: A state with over twice so many arcs has them split into blocks of this size.

    Returns:
        HLG. Its state q is LG's state q after a blank, and the states that hold a token follow.
    """
    lg = _split_wide_states(lg, num_tokens, block_size)
    pair_states, pair_tokens = np.divmod(_find_held_pairs(lg, num_tokens), num_tokens)
    out_degrees = np.diff(lg.offsets)
    # Each state gains an arc for the blank, and one that holds a token also gains a self-loop.
    max_arcs = lg.num_arcs + lg.num_states + out_degrees[pair_states].sum() + 2 * len(pair_states)
    hlg = allocate_fst(lg.start, lg.num_states + len(pair_states), max_arcs)
    hlg.finals[:] = np.concatenate((lg.finals, lg.finals[pair_states]))
    pair_offsets = np.searchsorted(pair_states, np.arange(lg.num_states + 1))
    num_arcs = _write_arcs(lg, num_tokens, pair_states, pair_tokens, pair_offsets, hlg)
    hlg.offsets[-1] = num_arcs
    return hlg.with_arcs(slice(num_arcs))


def _split_wide_states(lg: Fst, num_tokens: int, block_size: int) -> Fst:
    """Move each wide state's token arcs to new states, one for each block, reached by epsilon."""
    sources = lg.sources()
    is_wide = np.diff(lg.offsets) > 2 * block_size
    moved_arcs = np.flatnonzero(is_wide[sources] & (lg.ilabels < num_tokens))
    starts_block = (moved_arcs - lg.offsets[sources[moved_arcs]]) % block_size == 0
    block_parents = sources[moved_arcs[starts_block]]
    block_states = lg.num_states + np.arange(len(block_parents), dtype=np.int32)
    sources[moved_arcs] = lg.num_states + np.cumsum(starts_block) - 1

    sources = np.concatenate((sources, block_parents))
    order = np.argsort(sources, kind="stable")
    num_states = lg.num_states + len(block_states)
    zeros = np.zeros_like(block_states)
    return Fst(
        start=lg.start,
        finals=np.pad(lg.finals, (0, len(block_states)), constant_values=np.inf),
        offsets=np.cumsum(np.bincount(sources + 1, minlength=num_states + 1)),
        ilabels=np.concatenate((lg.ilabels, zeros + num_tokens))[order],
        olabels=np.concatenate((lg.olabels, zeros))[order],
        costs=np.concatenate((lg.costs, zeros.astype(np.float32)))[order],
        nextstates=np.concatenate((lg.nextstates, block_states))[order],
    )


def _find_held_pairs(lg: Fst, num_tokens: int) -> Int64s:
    """Return the sorted keys, state * num_tokens + token, of the states reached holding a token.

    Past an epsilon, the token is forgotten if no arc from there on could repeat it.
    """
    radix = np.int64(num_tokens)
    sources = lg.sources()
    reads_token = lg.ilabels < num_tokens
    epsilon_targets = lg.nextstates[~reads_token].astype(np.int64)
    num_epsilons = np.bincount(sources[~reads_token], minlength=lg.num_states)
    epsilon_stops = np.cumsum(num_epsilons)
    # In a state with no epsilon, the held token matters only if one of its own arcs reads it.
    is_last_chance = reads_token & (num_epsilons == 0)[sources]
    last_chances = _sorted_unique(sources[is_last_chance] * radix + lg.ilabels[is_last_chance])

    frontiers = [_sorted_unique(lg.nextstates[reads_token] * radix + lg.ilabels[reads_token])]
    while len(frontiers[-1]):
        states, tokens = np.divmod(frontiers[-1], num_tokens)
        counts = num_epsilons[states]
        epsilons = np.repeat(epsilon_stops[states] - np.cumsum(counts), counts)
        epsilons += np.arange(counts.sum())
        pairs = _sorted_unique(epsilon_targets[epsilons] * radix + np.repeat(tokens, counts))
        can_repeat = np.isin(pairs, last_chances, assume_unique=True)
        frontiers.append(pairs[can_repeat | (num_epsilons[pairs // num_tokens] > 0)])
    return _sorted_unique(np.concatenate(frontiers))


def _sorted_unique(keys: Int64s) -> Int64s:
    """Return the distinct keys, sorting them in place. np.unique hashes, and is far slower."""
    keys.sort()
    return keys[np.diff(keys, prepend=-1) > 0]


@kernel
def _write_arcs(
    lg: Fst,
    num_tokens: int,
    pair_states: Int64s,
    pair_tokens: Int64s,
    pair_offsets: Int64s,
    hlg: Fst,
) -> int:
    """Write the arcs and offsets of HLG, and return the number of arcs.

    Pair i is LG's state pair_states[i] holding pair_tokens[i]. The pairs are sorted, and those of
    state q start at pair_offsets[q].
    """
    num_lg_states = len(lg.finals)

    def state_holding(state: int, token: int) -> int:
        """Return HLG's state for the pair, or the blank's if the token no longer matters."""
        found = find_sorted(pair_tokens, pair_offsets[state], pair_offsets[state + 1], token)
        return state if found < 0 else num_lg_states + found

    def write_arc(index: int, ilabel: int, olabel: int, cost: float, target: int) -> int:
        """Write one arc, and return the index of the next."""
        hlg.ilabels[index] = ilabel
        hlg.olabels[index] = olabel
        hlg.costs[index] = cost
        hlg.nextstates[index] = target
        return index + 1

    num_arcs = 0
    for source in range(len(hlg.finals)):
        pair = source - num_lg_states
        state = source if pair < 0 else pair_states[pair]
        held = _BLANK if pair < 0 else pair_tokens[pair]
        hlg.offsets[source] = num_arcs
        arcs = range(lg.offsets[state], lg.offsets[state + 1])
        for arc in arcs:
            if lg.ilabels[arc] >= num_tokens:
                target = state_holding(lg.nextstates[arc], held)
                num_arcs = write_arc(num_arcs, _EPSILON_LABEL, 0, lg.costs[arc], target)
        num_arcs = write_arc(num_arcs, _BLANK_LABEL, 0, 0.0, state)
        # The self-loop goes in label order, in place of the arcs that read the held token.
        needs_self_loop = held != _BLANK
        for arc in arcs:
            token = lg.ilabels[arc]
            if needs_self_loop and token >= held:
                num_arcs = write_arc(num_arcs, held + 1, 0, 0.0, source)
                needs_self_loop = False
            if token != held and token < num_tokens:
                target = state_holding(lg.nextstates[arc], token)
                num_arcs = write_arc(num_arcs, token + 1, lg.olabels[arc], lg.costs[arc], target)
        if needs_self_loop:
            num_arcs = write_arc(num_arcs, held + 1, 0, 0.0, source)
    return num_arcs
