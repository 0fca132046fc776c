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


def require_audio(neural: bool = True) -> None:
    """Raise MissingDependency without the extra `audio` or, for a GMM-HMM, its part `gmm`."""
    reads_audio = all(map(find_spec, ("soundfile", "soxr")))
    if neural and not (reads_audio and all(map(find_spec, ("torch", "transformers")))):
        raise MissingDependency("speech needs PyTorch: install lmforge with its extra, [audio]")
    if not reads_audio:
        raise MissingDependency(
            "reading speech needs soundfile: install lmforge with its extra, [gmm]"
        )
