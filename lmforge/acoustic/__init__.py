"""Acoustic models, from audio to CTC posteriors. This package needs the extra `audio`.

- `model`: loads and saves lmforge's own models, and loads Hugging Face CTC models.
- `inference`: runs a model over clips. It and `dataset` serve GMM-HMMs too, without PyTorch.
- `encoder`, `head`: the frozen speech encoder, and the network that is trained on top of it.
- `hub`: loads pretrained networks safely.
- `dataset`, `feature_cache`: training targets, and cached encoder features.
- `train`: the CTC training loop.
- `data/`: the Cantonese head that ships. `make head` trains it.
"""
