"""The experiments on real speech. Run them with `make speech`.

- `cantonese`, `mandarin`, `english`: each language's experiments.
- `gmm`: those with GMM-HMMs, which need Kaldi.
- `systems`: what they share.
"""
