"""Correction of any recogniser's text, as a noisy channel with a strong prior for leaving it alone.

- `corrector`: the entry point.
- `clauses`, `edits`: a line as spoken words, edits of those words, and writing them back.
- `channel`: the cost of one sound being recognised as another.
- `candidates`: edits from `search` (the decoder), `names`, `confusions` and n-best lists.
- `comparison`, `features`: the evidence for an edit.
- `model`, `selection`: the weights of that evidence, and the choice of edits.
- `pairs`, `fitting`, `tuning`: learning a model from references, and measuring it.
"""
