"""Write 0.1.0.tar.xz: a tiny acoustic model, some audio, and that release's posteriors for it.

Run it with version 0.1.0 on the path. The model is untrained, and the audio is a synthetic glide.
Each tensor repeats a few random values, so that a million weights compress to a few kilobytes.
"""

import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

from lmforge.acoustic.encoder import load_encoder
from lmforge.acoustic.head import Head
from lmforge.acoustic.models import load_acoustic, save_acoustic
from lmforge.core.locale import YUE_HK
from lmforge.lexicon.phones import phone_set

PERIOD = 61  # a prime, so that neighbouring rows of a matrix differ


def fill(network):
    for name, tensor in network.state_dict().items():
        values = torch.randn(PERIOD) / tensor[0].numel() ** 0.5
        values = values.abs() if name == "scale" else values
        tensor.copy_(values.bfloat16()[torch.arange(tensor.numel()) % PERIOD].view_as(tensor))
    return network


torch.manual_seed(0)
torch.cpu._is_avx512_bf16_supported = lambda: False  # float32 is alike on every CPU
config = transformers.WhisperConfig(
    d_model=16,
    encoder_layers=1,
    decoder_layers=1,
    encoder_attention_heads=2,
    decoder_attention_heads=2,
    encoder_ffn_dim=16,
    decoder_ffn_dim=16,
)
phones = phone_set(YUE_HK, "separate-tone")
seconds = np.arange(8000) / 16_000
phase = 2 * np.pi * (120 * seconds + 80 * seconds**2)
samples = (6000 * sum(np.sin(n * phase) / n for n in range(1, 30))).astype(np.int16)

with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as output:
    fill(transformers.WhisperModel(config)).save_pretrained(source)
    transformers.WhisperFeatureExtractor().save_pretrained(source)
    model = Path(output, "model")
    model.mkdir()
    save_acoustic(model, load_encoder(source), fill(Head(16, len(phones.units) + 1)), phones, {})
    posteriors, times = load_acoustic(str(model)).posteriors(samples / np.float32(32768))
    expected = {"samples": samples, "posteriors": posteriors.astype(np.float16), "times": times}
    np.savez(Path(output, "expected.npz"), **expected)
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz") as archive:
        for path in sorted(filter(Path.is_file, Path(output).rglob("*"))):
            entry = tarfile.TarInfo(path.relative_to(output).as_posix())
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(entry, file)
