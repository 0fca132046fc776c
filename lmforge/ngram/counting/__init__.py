"""Count n-grams, in fixed point.

- `counts`: the entry point, from sentences to counts and adjusted counts.
- `trie`: the sorted trie of a text's n-grams.
- `sparse_counts`: counts as keyed rows, which travel between tasks.
- `corpus_stats`: statistics that are taken before counting.
"""
