"""Audio files and signal processing, without PyTorch.

- `read`: a sound file as mono samples at 16 kHz.
- `manifest`: lists of clips and their transcripts.
- `segment`: silence, trimming and windows.
- `vad`: voice activity detection and endpointing.
- `augment`: speed perturbation and noise, for training.
- `pitch`: pitch features, for tones.
- `kaldi_data`: the clips of a Kaldi data folder.
"""

from importlib.util import find_spec

from lmforge.core.errors import MissingDependency


def require_audio() -> None:
    """Raise MissingDependency unless the packages of the extra `audio` are installed."""
    if not all(map(find_spec, ("soundfile", "soxr", "torch", "transformers"))):
        raise MissingDependency("speech needs PyTorch: install lmforge with its extra, [audio]")
