"""Models from the Hugging Face hub or a folder, loaded as data and run on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from lmforge.acoustic.sound import RATE
from lmforge.core.errors import located

_TRAINING_ONLY = "masked_spec_embed"  # many wav2vec 2.0 checkpoints leave this weight out


@cache
def precision() -> torch.dtype:
    """bfloat16 is three times as fast where the CPU has it, and far slower where it has not."""
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def on_one_core() -> None:
    """For a worker thread. A clip on each core is faster than every core on one clip."""
    torch.get_num_threads()  # a thread's first call would otherwise undo the next
    torch.set_num_threads(1)


@contextmanager
def quietly() -> Iterator[None]:
    """Without progress bars, or a table of the weights that were rightly left out."""
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_part(kind: Any, source: str, **options: Any) -> Any:
    """`kind.from_pretrained`, which never runs Python that comes with the model."""
    if not (path := Path(source)).is_dir() and (len(path.parts) != 2 or path.parent.exists()):
        raise located("there is no such folder, and a hub name is like openai/whisper-base", source)
    try:
        with quietly():
            return kind.from_pretrained(source, trust_remote_code=False, **options)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0][:200]
        remedy = "give a hub name or a folder, with weights in safetensors"
        raise located(f"this model cannot be loaded ({reason}); {remedy}", source) from None


def load_network(kind: Any, source: str, **options: Any) -> Any:
    """Never from a pickle, and never with random weights in the place of missing ones."""
    network, found = load_part(
        kind, source, use_safetensors=True, output_loading_info=True, dtype=torch.float32, **options
    )
    if missing := sorted(key for key in found["missing_keys"] if _TRAINING_ONLY not in key):
        problem = f"it lacks the weights {missing[0]}, so it was not trained for this use"
        raise located(problem, source)
    for key in found["missing_keys"]:
        network.get_parameter(key).data.zero_()  # or the same model would differ at each loading
    return network.eval().requires_grad_(False)


def load_extractor(source: str) -> Any:
    """What turns samples into the model's input."""
    extractor = load_part(transformers.AutoFeatureExtractor, source)
    if getattr(extractor, "sampling_rate", None) != RATE:
        raise located(f"this is not a model of speech at {RATE:,} Hz", source)
    return extractor
