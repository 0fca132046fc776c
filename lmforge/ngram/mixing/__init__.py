"""Combine language models.

- `interpolation`: Bayesian and linear weights, with their equations.
- `fit`: fits them to dev text.
- `merge`: makes one back-off model of the mixture, whole or shard by shard.
- `whole`: all of that for whole models, as `lmforge mix` needs.
- `phrases`: adds phrases to a finished model, to stand anywhere in a sentence.
- `remap`: moves a model onto the mixture's vocabulary.
- `compatibility`: whether models write their words alike.
- `sentence_level`: interpolates sentence probabilities, for models of different units.
"""
