"""Combine language models.

- `linear`: linear interpolation, merged into one back-off model.
- `remap`: moves a model onto the mixture's vocabulary.
- `compatibility`: whether models write their words alike.
- `sentence_level`: interpolates sentence probabilities, for models of different units.
"""
