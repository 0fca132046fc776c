"""A frozen speech encoder: Whisper's, or one of the wav2vec 2.0 family."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn import functional
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from lmforge.acoustic.hub import (
    choose_device,
    choose_dtype,
    from_pretrained,
    load_extractor,
    load_network,
    silence_transformers,
)
from lmforge.audio.pitch import compute_pitch_features
from lmforge.audio.segment import HOP, SAMPLE_RATE
from lmforge.core.arrays import Float32s
from lmforge.core.errors import InputError, UserError, option


@dataclass(frozen=True)
class Encoder:
    """A pretrained network, and the feature extractor that prepares its input."""

    network: Any
    extractor: Any

    @property
    def width(self) -> int:
        """The size of the network's hidden states."""
        return int(self.network.config.hidden_size)

    @property
    def layers(self) -> int:
        """The number of layers that are run."""
        return int(self.network.config.num_hidden_layers)

    @torch.no_grad()
    def compute_features(self, samples: Float32s) -> torch.Tensor:
        """Return one window's hidden states and pitch, of shape (frames, width + PITCH_FEATURES).

        The window is peak-normalised first, so its loudness makes no difference.
        """
        samples = samples * np.float32(0.5 / max(np.abs(samples).max(), 1e-4))
        inputs = self.extractor(
            samples, sampling_rate=SAMPLE_RATE, padding=False, return_tensors="pt"
        )
        model_input = inputs[self.network.main_input_name].to(choose_device(), choose_dtype())
        if isinstance(self.network, WhisperEncoder):
            [states] = _run_unpadded(self.network, model_input)
        else:
            [states] = self.network(model_input).last_hidden_state
        pitch = torch.from_numpy(compute_pitch_features(samples, len(states)))
        normalized = functional.layer_norm(states, [self.width]).cpu()
        return torch.cat([normalized, pitch], dim=1).bfloat16()

    def compute_digest(self) -> str:
        """Return a SHA-256 digest of the weights and the extractor's settings."""
        digest = hashlib.sha256(self.extractor.to_json_string().encode())
        for weights in self.network.parameters():
            digest.update(weights.cpu().flatten().view(torch.uint8).numpy())
        return digest.hexdigest()

    def save(self, folder: Path) -> None:
        """Write the encoder to a folder, in Hugging Face's layout."""
        with silence_transformers():
            self.network.save_pretrained(folder, save_original_format=False)
            self.extractor.save_pretrained(folder)
        for weights in folder.glob("*.safetensors"):  # which are written for their owner alone
            shutil.copymode(folder / "config.json", weights)


def load_encoder(source: str, layers: int | None = None, spare: int = 0) -> Encoder:
    """Return the lower layers of a pretrained encoder.

    Args:
        source: A hub name or a folder.
        layers: How many layers to keep.
        spare: How many of the top layers to leave out, if `layers` is not given.

    Raises:
        UserError: The model cannot be loaded, is of another family, or has fewer layers.
    """
    config = from_pretrained(transformers.AutoConfig, source)
    is_whisper = config.model_type == "whisper"
    if not is_whisper and getattr(config, "inputs_to_logits_ratio", None) != HOP:
        raise InputError("the encoder must be Whisper's, or of the wav2vec 2.0 family", source)
    depth = config.num_hidden_layers
    if layers is not None and not 1 <= layers <= depth:
        raise UserError(option("layers") + f" must be from 1 to its {depth}", source)
    config.num_hidden_layers = layers or max(depth - spare, 1)
    if is_whisper:
        names = {r"^(model\.)?encoder\.": ""}
        network = load_network(WhisperEncoder, source, config=config, key_mapping=names)
    else:
        network = load_network(transformers.AutoModel, source, config=config)
    return Encoder(network.to(choose_dtype()), load_extractor(source))


def _run_unpadded(whisper: Any, spectrogram: torch.Tensor) -> torch.Tensor:
    """Run Whisper's encoder on input of any length. Its own `forward` needs 30 seconds."""
    embedded = functional.gelu(whisper.conv2(functional.gelu(whisper.conv1(spectrogram)))).mT
    states: torch.Tensor = embedded + whisper.embed_positions.weight[: embedded.shape[1]]
    for layer in whisper.layers:
        states = layer(states, None)
    return states
