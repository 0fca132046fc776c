"""Models from the Hugging Face hub or a folder, loaded as data, and the device that runs them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from lmforge.audio.segment import SAMPLE_RATE
from lmforge.core.errors import InputError

_TRAINING_ONLY = "masked_spec_embed"  # many wav2vec 2.0 checkpoints leave this weight out
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@cache
def choose_device() -> torch.device:
    """Return the GPU if PyTorch has one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def choose_dtype() -> torch.dtype:
    """Return bfloat16 if the device has instructions for it, and otherwise float32.

    With those instructions a CPU runs bfloat16 three times as fast, and without them far slower.
    A PyTorch that is too old to report them gets float32.
    """
    if choose_device().type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
        is_native = capabilities.get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Hide transformers' progress bars, and its table of the weights that were left out."""
    logging: Any = transformers.logging
    verbosity = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _forbid_conversion() -> Iterator[None]:
    """Stop transformers from asking a service to convert a hub model that lacks safetensors.

    The service would open a pull request on that model's repository.
    """
    previous = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        if previous is None:
            os.environ.pop(_NO_CONVERSION, None)
        else:
            os.environ[_NO_CONVERSION] = previous


def from_pretrained(kind: Any, source: str, **options: Any) -> Any:
    """Return `kind.from_pretrained(source)`, without running Python that comes with the model.

    Raises:
        UserError: The source is neither a folder nor a hub name, or cannot be loaded.
    """
    path = Path(source)
    is_hub_name = len(path.parts) == 2 and not path.parent.exists()
    if not path.is_dir() and not is_hub_name:
        raise InputError(
            "there is no such folder, and a hub name is like openai/whisper-base", source
        )
    try:
        with silence_transformers(), _forbid_conversion():
            return kind.from_pretrained(source, trust_remote_code=False, **options)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0][:200]
        remedy = "give a hub name or a folder, with weights in safetensors"
        raise InputError(f"this model cannot be loaded ({reason}); {remedy}", source) from None


def load_network(kind: Any, source: str, **options: Any) -> Any:
    """Return a frozen network with its weights from safetensors, never from a pickle.

    Raises:
        UserError: It cannot be loaded, or lacks weights, which would otherwise be random.
    """
    network, found = from_pretrained(
        kind, source, use_safetensors=True, output_loading_info=True, dtype=torch.float32, **options
    )
    if missing := sorted(key for key in found["missing_keys"] if _TRAINING_ONLY not in key):
        problem = f"it lacks the weights {missing[0]}, so it was not trained for this use"
        raise InputError(problem, source)
    for key in found["missing_keys"]:
        network.get_parameter(key).data.zero_()  # or the same model would differ at each loading
    return network.eval().requires_grad_(False).to(choose_device())


def load_extractor(source: str) -> Any:
    """Return the feature extractor, which turns 16 kHz samples into the model's input."""
    extractor = from_pretrained(transformers.AutoFeatureExtractor, source)
    if getattr(extractor, "sampling_rate", None) != SAMPLE_RATE:
        raise InputError(f"this is not a model of speech at {SAMPLE_RATE:,} Hz", source)
    return extractor
