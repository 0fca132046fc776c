"""Prune a model to a size.

- `iterative`: the entry point for pruning with re-estimation, which uses the next three.
- `candidates`: the n-grams that are worth considering.
- `expectations`: their expected counts under the unpruned model.
- `reestimate`: the closest model over a given set of n-grams.
- `stolcke`: plain relative-entropy pruning.
"""
