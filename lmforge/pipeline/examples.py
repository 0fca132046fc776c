"""Transcribed clips to an acoustic model's examples: labels, and features that are kept on disk."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from lmforge.acoustic import encoder as encoding
from lmforge.acoustic import pitch, sound
from lmforge.acoustic.encoder import Encoder
from lmforge.acoustic.fitting import Example, Take
from lmforge.acoustic.pretrained import on_one_core
from lmforge.core.arrays import Float32s
from lmforge.core.cache import expiring_folder
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.threads import ordered_map
from lmforge.corpus.audio import read_audio
from lmforge.corpus.manifests import Clip
from lmforge.corpus.output import replacing_file
from lmforge.evaluate.transcripts import scoring_form
from lmforge.lexicon.phones import PhoneSet
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.lexicon.syllables import is_syllable
from lmforge.normalize.normalizer import Normalizer
from lmforge.pipeline.hearing import UTTERANCE_SECONDS

JOINED = 12  # isolated syllables of one speaker, whose pitches then show each other's tones
NOISES = 0.02  # clips of noise alone, for each clip of speech


class Said(NamedTuple):
    """Files that are heard one after another, and their syllables and English phones."""

    paths: tuple[str, ...]
    units: tuple[str, ...]
    isolated: bool = False


def label(
    clips: Sequence[Clip], normalizer: Normalizer, pronouncer: Pronouncer, drops: Drops
) -> list[Said]:
    """Text that is tonal syllables already is taken as it stands."""
    labelled, lone = [], dict[str, list[Said]]()
    for clip in clips:
        units = tuple((clip.text or "").lower().split())
        if not all(is_syllable(unit, normalizer.locale) for unit in units):
            readings = [r for _, r in pronouncer.items(scoring_form(clip.text or "", normalizer))]
            if not all(readings):
                drops["no reading"] += 1
                continue
            units = tuple(unit for reading in readings for unit in reading or ())
        if not units:
            drops["no text"] += 1
        elif len(units) == 1 and clip.speaker:
            lone.setdefault(clip.speaker, []).append(Said((clip.path,), units))
        else:
            labelled.append(Said((clip.path,), units))
    for own in lone.values():
        mixed = [own[place] for place in np.random.default_rng(0).permutation(len(own))]
        for start in range(0, len(mixed), JOINED):
            paths, syllables, _ = zip(*mixed[start : start + JOINED], strict=True)
            labelled.append(Said(sum(paths, ()), sum(syllables, ()), isolated=True))
    return labelled


@dataclass
class Features:
    """The encoder's features, each made once and kept in the user's cache under its content."""

    encoder: Encoder

    def examples(
        self, said: Sequence[Said], phones: PhoneSet, perturb: bool, drops: Drops
    ) -> list[Example]:
        """With `perturb`, a clip also has a slower and a faster take, each with noise."""
        labels = {unit: label for label, unit in enumerate(phones.units, 1)}
        examples = []
        for usable, takes, problems in ordered_map(partial(self._takes, perturb), said):
            for reason, message in problems:
                drops[reason] += 1
                if message:
                    warnings.warn(f"a clip is left out. {message}", stacklevel=2)
            spelled = [labels[unit] for unit in phones.spell(usable.units)]
            if takes and len(spelled) > takes[0].frames * 0.8:
                drops["too much text for its audio"] += len(usable.paths)
            elif takes:
                examples.append(Example(takes, spelled, usable.isolated))
        return examples

    def noises(self, clips: int) -> Iterator[Example]:
        """So that a recording with nobody in it gives no words."""
        for number in range(1 + int(NOISES * clips)):
            random = np.random.default_rng(number)
            hiss = sound.noise(int(random.integers(1, 5)) * sound.RATE, random)
            yield Example([self._take(f"noise {number}", partial(iter, [hiss]))], [])

    @cached_property
    def _place(self) -> tuple[Path, str]:
        code = b"".join(Path(str(m.__file__)).read_bytes() for m in (encoding, pitch, sound))
        return expiring_folder("features"), hashlib.sha256(code).hexdigest() + self.encoder.digest()

    def _takes(self, perturb: bool, said: Said) -> tuple[Said, list[Take], list[tuple[str, str]]]:
        """What is usable of it, the takes of that, and a reason and message for each other file."""
        on_one_core()
        usable, problems = {}, []
        for place, path in enumerate(said.paths):
            try:
                samples = read_audio(path, UTTERANCE_SECONDS)
            except UserError as error:
                problems.append(("unreadable or too long", str(error)))
                continue
            if sound.is_silent(samples):
                problems.append(("silent", ""))
            else:
                usable[place] = sound.trimmed(samples) if said.isolated else samples
        if not usable:
            return said, [], problems
        if said.isolated:
            paths, units = (tuple(part[place] for place in usable) for part in said[:2])
            said = Said(paths, units, isolated=True)
        samples = np.concatenate(list(usable.values()))
        digest = hashlib.sha256(samples.tobytes()).hexdigest()
        # Isolated syllables are drawn seldom, so one take of each is enough.
        speeds = ("either",) if said.isolated else (None, "slower", "faster")
        takes = [
            self._take(f"{digest} {speed}", partial(sound.take, samples, speed, int(digest, 16)))
            for speed in (speeds if perturb else [None])
        ]
        return said, takes, problems

    def _take(self, name: str, windows: Callable[[], Iterator[Float32s]]) -> Take:
        folder, key = self._place
        path = folder / hashlib.sha256(f"{key} {name}".encode()).hexdigest()[:32]
        try:
            with safe_open(path, "pt") as file:
                frames = file.get_slice("features").get_shape()[0]
            os.utime(path)
        except (FileNotFoundError, SafetensorError):
            frames = len(features := torch.cat(list(map(self.encoder.features, windows()))))
            with replacing_file(path) as output:
                output.write(save({"features": features}))
        return Take(frames, lambda: load_file(path)["features"])
