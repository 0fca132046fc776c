"""Acoustic models: lmforge's own, kept as a folder, and any CTC model from Hugging Face."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from lmforge.acoustic.encoder import Encoder, load_encoder
from lmforge.acoustic.head import Head
from lmforge.acoustic.hub import choose_device, from_pretrained, load_extractor, load_network
from lmforge.audio.segment import HOP, SAMPLE_RATE, is_silent, split_windows
from lmforge.core.arrays import Float32s, Float64s
from lmforge.core.errors import ArtifactError, InputError
from lmforge.core.locale import DEFAULT_ACOUSTIC, get_locale
from lmforge.graph.lg import BLANK
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.lexicon.phones import PhoneSet, get_phone_set

FORMAT = 1
SETTINGS_FILE = "acoustic.json"
HEAD_FILE = "head.safetensors"
ENCODER_FOLDER = "encoder"
SHIPPED_FOLDER = Path(__file__).with_name("data")  # has no copy of its encoder


@dataclass(frozen=True)
class Network:
    """The network of one of lmforge's own models: a frozen encoder, and the head on top of it."""

    encoder: Encoder
    head: Head

    def __call__(self, window: Float32s) -> torch.Tensor:
        """Return the log-posteriors of one window."""
        features = self.encoder.compute_features(window)
        return self.head.forward([features])[0, : len(features)]


@dataclass(frozen=True)
class AcousticModel:
    """A CTC model of 16 kHz speech. Threads may share it."""

    source: str  # its folder or name
    tokens: TokenTable  # the names of its output columns
    phones: PhoneSet | None  # None if the tokens are characters and word pieces
    compute_logits: Callable[[Float32s], torch.Tensor]  # of one window

    @torch.no_grad()
    def compute_frames(self, samples: Float32s) -> tuple[Float32s, Float64s]:
        """Return log-posteriors of shape (frames, tokens), and the frames' times.

        The times are in seconds: each frame's start, and then the last one's end. A silent window
        becomes one blank frame.
        """
        silence = torch.full((1, len(self.tokens.tokens)), -30.0)
        silence[0, self.tokens.blank] = 0
        by_window = []
        times = []
        for frame, window in split_windows(samples):
            if is_silent(window):
                posteriors = silence
            else:
                posteriors = self.compute_logits(window).log_softmax(dim=1).cpu()
            by_window.append(posteriors)
            times.append(frame * HOP + np.linspace(0, len(window), len(posteriors), endpoint=False))
        return torch.cat(by_window).numpy(), np.concatenate([*times, [len(samples)]]) / SAMPLE_RATE


def save_acoustic(
    folder: Path, encoder: Encoder, head: Head, phones: PhoneSet, training: Mapping[str, object]
) -> None:
    """Write a model to a folder, with a copy of its encoder so that it never needs the hub."""
    encoder.save(folder / ENCODER_FOLDER)
    weights = {name: values.half() for name, values in head.state_dict().items()}
    (folder / HEAD_FILE).write_bytes(save(weights))
    settings = {
        "format": FORMAT,
        "locale": phones.locale.name,
        "phones": phones.name,
        "layers": encoder.layers,
        "pitch": head.pitch is not None,
        "tokens": [BLANK, *phones.units],
        "training": training,
    }
    (folder / SETTINGS_FILE).write_bytes(
        json.dumps(settings, ensure_ascii=False, indent=1).encode()
    )


def load_acoustic(source: str) -> AcousticModel:
    """Return the shipped model, one from `save_acoustic`, or a Hugging Face CTC model.

    Raises:
        UserError: The model is missing, damaged, of a later format, or not a CTC model.
    """
    if source == DEFAULT_ACOUSTIC or Path(source, SETTINGS_FILE).exists():
        return _load_own(source)
    return _load_hugging_face(source)


def _load_own(source: str) -> AcousticModel:
    is_shipped = source == DEFAULT_ACOUSTIC
    folder = SHIPPED_FOLDER if is_shipped else Path(source)
    try:
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        if settings["format"] > FORMAT:
            raise ArtifactError("a later lmforge made this model; upgrade to use it", str(folder))
        phones = get_phone_set(get_locale(settings["locale"]), settings["phones"])
        if is_shipped:
            encoder = load_encoder(settings["training"]["encoder"], settings["layers"])
        else:
            encoder = load_encoder(str(folder.absolute() / ENCODER_FOLDER))
        head = Head(encoder.width, len(settings["tokens"]), settings["pitch"])
        head.load_state_dict(load_file(folder / HEAD_FILE))
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        reason = str(error).partition("\n")[0]
        raise ArtifactError(
            f"this model is damaged ({reason}); copy it again", str(folder)
        ) from None
    network = Network(encoder, head.eval().to(choose_device()))
    return AcousticModel(source, TokenTable(tuple(settings["tokens"])), phones, network)


def _load_hugging_face(source: str) -> AcousticModel:
    config = from_pretrained(transformers.AutoConfig, source)
    if type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
        problem = f"{config.model_type} is not a CTC model; train-acoustic can make one from it"
        raise InputError(problem, source)
    network = load_network(transformers.AutoModelForCTC, source)
    extractor = load_extractor(source)
    tokenizer = from_pretrained(transformers.AutoTokenizer, source)
    names = {column: token for token, column in tokenizer.get_vocab().items()}
    tokens = tuple(names.get(column, f"<{column}>") for column in range(config.vocab_size))

    def compute_logits(window: Float32s) -> torch.Tensor:
        inputs = extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        scores: torch.Tensor = network(**inputs.to(choose_device())).logits[0]
        return scores

    # Most CTC models use the padding token as the blank. Those that do not name theirs.
    blank = getattr(config, "blank_token_id", None)
    if blank is None:
        blank = config.pad_token_id or 0
    return AcousticModel(source, TokenTable(tokens, blank), None, compute_logits)
