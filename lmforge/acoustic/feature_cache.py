"""Compute the encoder's features once for each clip, and keep them in the user's cache."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from lmforge.acoustic import encoder as encoding
from lmforge.acoustic.dataset import Said
from lmforge.acoustic.encoder import Encoder
from lmforge.acoustic.hub import on_one_core
from lmforge.acoustic.inference import UTTERANCE_SECONDS
from lmforge.acoustic.train import Example, Take
from lmforge.audio import augment, pitch, segment
from lmforge.audio.read import read_audio
from lmforge.core.arrays import Float32s
from lmforge.core.cache import expiring_folder
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.threads import ordered_map
from lmforge.io.atomic import replacing_file
from lmforge.lexicon.phones import PhoneSet

NOISES = 0.02  # clips of noise alone, for each clip of speech
MAX_LABELS_PER_FRAME = 0.8  # CTC needs a frame for each label, and some for blanks


@dataclass
class Features:
    """A cache of the encoder's features, in the user's cache folder.

    An entry's key is a digest of the samples, the encoder and the code. So a moved file is found
    again, and two segments of one file are kept apart.
    """

    encoder: Encoder

    def examples(
        self, said: Sequence[Said], phones: PhoneSet, perturb: bool, drops: Drops
    ) -> list[Example]:
        """Return an example for each usable utterance, and count the other clips in `drops`.

        With `perturb`, an utterance also has a slower and a faster take, each with noise.
        """
        label_ids = {unit: index for index, unit in enumerate(phones.units, 1)}
        examples = []
        for usable, takes, problems in ordered_map(partial(self._takes, perturb), said):
            for reason, message in problems:
                drops[reason] += 1
                if message:
                    warnings.warn(f"a clip is left out. {message}", stacklevel=2)
            labels = [label_ids[unit] for unit in phones.spell(usable.units)]
            if takes and len(labels) > takes[0].frames * MAX_LABELS_PER_FRAME:
                drops["too much text for its audio"] += len(usable.clips)
            elif takes:
                examples.append(Example(takes, labels, usable.isolated))
        return examples

    def noises(self, clips: int) -> Iterator[Example]:
        """Yield examples of noise with no labels, so that noise alone is decoded as no words."""
        for number in range(1 + int(NOISES * clips)):
            random = np.random.default_rng(number)
            hiss = augment.noise(int(random.integers(1, 5)) * segment.RATE, random)
            yield Example([self._take(f"noise {number}", partial(iter, [hiss]))], [])

    @cached_property
    def _place(self) -> tuple[Path, str]:
        """The cache's folder, and the part of the key that all entries share."""
        modules = (encoding, pitch, segment, augment)
        code = b"".join(Path(str(module.__file__)).read_bytes() for module in modules)
        return expiring_folder("features"), hashlib.sha256(code).hexdigest() + self.encoder.digest()

    def _takes(self, perturb: bool, said: Said) -> tuple[Said, list[Take], list[tuple[str, str]]]:
        """Return an utterance's usable part, its takes, and why each other clip is dropped."""
        on_one_core()
        usable = {}
        problems = []
        for index, clip in enumerate(said.clips):
            try:
                samples = read_audio(clip.path, UTTERANCE_SECONDS, clip.start, clip.end)
            except UserError as error:
                problems.append(("unreadable or too long", str(error)))
                continue
            if segment.is_silent(samples):
                problems.append(("silent", ""))
            else:
                usable[index] = segment.trimmed(samples) if said.isolated else samples
        if not usable:
            return said, [], problems
        if said.isolated:
            clips = tuple(said.clips[index] for index in usable)
            units = tuple(said.units[index] for index in usable)
            said = Said(clips, units, isolated=True)
        samples = np.concatenate(list(usable.values()))
        digest = hashlib.sha256(samples.tobytes()).hexdigest()
        # Isolated syllables are drawn seldom, so one take of each is enough.
        speeds = ("either",) if said.isolated else (None, "slower", "faster")
        takes = [
            self._take(f"{digest} {speed}", partial(augment.take, samples, speed, int(digest, 16)))
            for speed in (speeds if perturb else [None])
        ]
        return said, takes, problems

    def _take(self, name: str, windows: Callable[[], Iterator[Float32s]]) -> Take:
        """Return the take that is cached under `name`, encoding its `windows` if it is not."""
        folder, key = self._place
        path = folder / hashlib.sha256(f"{key} {name}".encode()).hexdigest()[:32]
        try:
            with safe_open(path, "pt") as file:
                frames = file.get_slice("features").get_shape()[0]
            os.utime(path)
        except (FileNotFoundError, SafetensorError):
            features = torch.cat([self.encoder.features(window) for window in windows()])
            frames = len(features)
            with replacing_file(path) as output:
                output.write(save({"features": features}))
        return Take(frames, lambda: load_file(path)["features"])
