"""Decoding in two passes: a search of a graph, then n-best rescoring.

- `decoder`: the entry point, which runs both passes.
- `ctc`: the decoder of CTC posteriors, which the next four serve.
- `emissions`, `columns`: the search's input, and how a model's columns map to a graph's tokens.
- `beam_search`, `lattice`: the first pass, and the lattice that it leaves.
- `nbest`, `rescoring`: the n-best list, and the second pass's costs.
- `scales`: the weights of those costs.
- `alignment`: word boundaries and timings.
"""
