"""The experiments on real speech. Run them with `make speech`.

- `cantonese`, `mandarin`, `english`: each language's experiments.
- `systems`: what they share.
"""
