"""Compute the encoder's features once for each clip, and keep them in the user's cache."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from lmforge.acoustic import encoder as encoding
from lmforge.acoustic.dataset import LabeledUtterance, Problem, count_problems, read_utterance
from lmforge.acoustic.encoder import Encoder
from lmforge.acoustic.head import Head
from lmforge.acoustic.inference import use_one_thread
from lmforge.acoustic.train import FeatureVariant, TrainingExample
from lmforge.audio import augment, pitch, segment
from lmforge.audio.manifest import Clip
from lmforge.core.arrays import Float32s
from lmforge.core.cache import open_expiring_folder
from lmforge.core.drops import Drops
from lmforge.core.progress import track
from lmforge.core.threads import map_in_order
from lmforge.io.atomic import atomic_write
from lmforge.lexicon.phones import PhoneSet

NOISE_CLIPS_PER_CLIP = 0.05  # clips of noise alone, for each clip of speech
MAX_LABELS_PER_FRAME = 0.8  # CTC needs a frame for each label, and some for blanks


@dataclass
class FeatureCache:
    """A cache of the encoder's features, in the user's cache folder.

    An entry's key is a digest of the samples, the encoder and the code. So a moved file is found
    again, and two segments of one file are kept apart.
    """

    encoder: Encoder

    def make_examples(
        self, utterances: Sequence[LabeledUtterance], phones: PhoneSet, perturb: bool, drops: Drops
    ) -> list[TrainingExample]:
        """Return an example for each usable utterance, and count the other clips in `drops`.

        With `perturb`, an utterance also has a slower and a faster variant, each with noise.
        """
        label_ids = {unit: index for index, unit in enumerate(phones.units, 1)}
        examples = []
        for usable, variants in self._encode(utterances, perturb, drops):
            labels = [label_ids[unit] for unit in phones.to_units(usable.units)]
            if len(labels) > variants[0].frames * MAX_LABELS_PER_FRAME:
                drops["too much text for its audio"] += len(usable.clips)
            else:
                examples.append(TrainingExample(variants, labels, usable.isolated))
        return examples

    def compute_posteriors(
        self, head: Head, clips: Sequence[Clip], drops: Drops
    ) -> Iterator[tuple[Clip, Float32s]]:
        """Yield each usable clip with a head's log-posteriors, and count the others in `drops`."""
        utterances = [LabeledUtterance((clip,), words=()) for clip in clips]
        for usable, [variant] in self._encode(utterances, False, drops):
            posteriors = head([variant.features()])[0, : variant.frames]
            yield usable.clips[0], posteriors.numpy(force=True)

    def make_noise_examples(self, num_clips: int) -> Iterator[TrainingExample]:
        """Yield examples of noise with no labels, so that noise alone is decoded as no words."""
        for number in range(1 + int(NOISE_CLIPS_PER_CLIP * num_clips)):
            random = np.random.default_rng(number)
            hiss = augment.make_noise(int(random.integers(1, 5)) * segment.SAMPLE_RATE, random)
            variant = self._cache_variant(f"noise {number}", partial(iter, [hiss]))
            yield TrainingExample([variant], labels=[])

    @cached_property
    def _folder_and_key(self) -> tuple[Path, str]:
        """The cache's folder, and the part of the key that all entries share."""
        modules = (encoding, pitch, segment, augment)
        code = b"".join(Path(str(module.__file__)).read_bytes() for module in modules)
        key = hashlib.sha256(code).hexdigest() + self.encoder.compute_digest()
        return open_expiring_folder("features"), key

    def _encode(
        self, utterances: Sequence[LabeledUtterance], perturb: bool, drops: Drops
    ) -> Iterator[tuple[LabeledUtterance, list[FeatureVariant]]]:
        """Yield the usable part of each utterance that has one, with its variants."""
        encoded = map_in_order(partial(self._make_variants, perturb), utterances)
        for usable, variants, problems in track(encoded, len(utterances)):
            count_problems(problems, drops)
            if variants:
                yield usable, variants

    def _make_variants(
        self, perturb: bool, utterance: LabeledUtterance
    ) -> tuple[LabeledUtterance, list[FeatureVariant], list[Problem]]:
        """Return an utterance's usable part, its variants, and why each other clip is dropped."""
        use_one_thread()
        utterance, samples, problems = read_utterance(utterance)
        if not utterance.clips:
            return utterance, [], problems
        digest = hashlib.sha256(samples.tobytes()).hexdigest()
        # Isolated syllables are drawn seldom, so one variant of each is enough.
        speeds = ("either",) if utterance.isolated else (None, "slower", "faster")
        variants = [
            self._cache_variant(
                f"{digest} {speed}", partial(augment.augment, samples, speed, int(digest, 16))
            )
            for speed in (speeds if perturb else [None])
        ]
        return utterance, variants, problems

    def _cache_variant(
        self, name: str, windows: Callable[[], Iterator[Float32s]]
    ) -> FeatureVariant:
        """Return the variant that is cached under `name`, encoding its `windows` if it is not."""
        folder, key = self._folder_and_key
        path = folder / hashlib.sha256(f"{key} {name}".encode()).hexdigest()[:32]
        try:
            with safe_open(path, "pt") as file:
                frames = file.get_slice("features").get_shape()[0]
            os.utime(path)
        except (FileNotFoundError, SafetensorError):
            features = torch.cat([self.encoder.compute_features(window) for window in windows()])
            frames = len(features)
            with atomic_write(path) as output:
                output.write(save({"features": features}))
        return FeatureVariant(frames, lambda: load_file(path)["features"])
