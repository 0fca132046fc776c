"""Turn transcribed clips into an acoustic model's targets, and hold some out for dev."""

import math
import warnings
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmforge.acoustic.inference import MAX_UTTERANCE_SECONDS
from lmforge.audio.manifest import Clip
from lmforge.audio.segment import is_silent, trim_silence
from lmforge.core.arrays import Float32s
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError, UserError
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.lexicon.syllables import is_syllable
from lmforge.metrics.transcripts import normalize_for_scoring
from lmforge.normalize.normalizer import Normalizer

# A speaker's isolated syllables are joined, so that their pitches show each other's tones.
SYLLABLES_PER_CONCAT = 12

_DEV_ONE_IN = 20  # with no dev clips given, one in so many speakers or clips is held out


class LabeledUtterance(NamedTuple):
    """A training utterance: clips that are played in turn, and the base units of each word.

    A word is a Chinese syllable or an English word. An utterance has several clips only if it is
    `isolated`, and then each clip is one syllable.
    """

    clips: tuple[Clip, ...]
    words: tuple[Pronunciation, ...]
    isolated: bool = False

    @property
    def units(self) -> tuple[str, ...]:
        """The base units of all its words."""
        return tuple(unit for word in self.words for unit in word)


class Problem(NamedTuple):
    """The reason that a clip is dropped, and a message if the user should see one."""

    reason: str
    message: str = ""


def make_targets(
    clips: Sequence[Clip], normalizer: Normalizer, pronouncer: Pronouncer, drops: Drops
) -> list[LabeledUtterance]:
    """Return the clips as utterances labelled with tonal syllables and English phones.

    Text that is tonal syllables already is taken as it stands. A speaker's one-syllable clips are
    joined in groups. Clips with no text or no reading are counted in `drops`.
    """
    labeled = []
    isolated: dict[str, list[tuple[Clip, Pronunciation]]] = {}  # by speaker
    for clip in clips:
        tokens = (clip.text or "").lower().split()
        words: tuple[Pronunciation, ...] = tuple((token,) for token in tokens)
        if not all(is_syllable(token, normalizer.locale) for token in tokens):
            spoken = normalize_for_scoring(clip.text or "", normalizer)
            readings = [reading for _, reading in pronouncer.items(spoken)]
            if not all(readings):
                drops["no reading"] += 1
                continue
            words = tuple(filter(None, readings))
        if not words:
            drops["no text"] += 1
        elif sum(map(len, words)) == 1 and clip.speaker:
            isolated.setdefault(clip.speaker, []).append((clip, words[0]))
        else:
            labeled.append(LabeledUtterance((clip,), words))
    for pairs in isolated.values():
        shuffled = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
        for start in range(0, len(shuffled), SYLLABLES_PER_CONCAT):
            group, syllables = zip(*shuffled[start : start + SYLLABLES_PER_CONCAT], strict=True)
            labeled.append(LabeledUtterance(group, syllables, isolated=True))
    return labeled


def read_utterance(utterance: LabeledUtterance) -> tuple[LabeledUtterance, Float32s, list[Problem]]:
    """Return an utterance's usable part, its samples, and why each other clip is dropped."""
    from lmforge.audio.read import read_audio  # needs an extra

    usable = {}
    problems = []
    for index, clip in enumerate(utterance.clips):
        try:
            samples = read_audio(clip.path, MAX_UTTERANCE_SECONDS, clip.start, clip.end)
        except UserError as error:
            problems.append(Problem("unreadable or too long", str(error)))
            continue
        if is_silent(samples):
            problems.append(Problem("silent"))
        else:
            usable[index] = trim_silence(samples) if utterance.isolated else samples
    utterance = utterance._replace(clips=tuple(utterance.clips[index] for index in usable))
    if utterance.isolated:
        utterance = utterance._replace(words=tuple(utterance.words[index] for index in usable))
    return utterance, np.concatenate([np.empty(0, np.float32), *usable.values()]), problems


def count_problems(problems: Iterable[Problem], drops: Drops) -> None:
    """Count the dropped clips, and warn of those that have a message."""
    for reason, message in problems:
        drops[reason] += 1
        if message:
            warnings.warn(f"a clip is left out. {message}", stacklevel=2)


def split_dev_clips(clips: list[Clip], dev: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Return the training clips whose audio is in no dev clip, and the dev clips.

    With no dev clips given, whole speakers are held out if there are enough, or else single clips.
    """
    if not dev:
        speakers = sorted({clip.speaker for clip in clips}, key=lambda s: zlib.crc32(s.encode()))
        held_speakers = speakers[: len(speakers) // _DEV_ONE_IN]
        dev = [clip for clip in clips if clip.speaker in held_speakers]
        if not 0 < len(dev) < len(clips) / 4:
            dev = clips[::_DEV_ONE_IN]
    dev_by_file: dict[Path, list[Clip]] = {}
    for clip in dev:
        dev_by_file.setdefault(Path(clip.path).resolve(), []).append(clip)
    rest = [
        clip
        for clip in clips
        if not any(_overlap(clip, held) for held in dev_by_file.get(Path(clip.path).resolve(), ()))
    ]
    if not rest:
        raise InputError("no clip is left to train on beside the dev clips; give more")
    return rest, dev


def _overlap(first: Clip, second: Clip) -> bool:
    """Return True if two clips of one file share over half of the shorter.

    Neighbouring segments often share a margin, which holds none of their words.
    """
    first_end = first.end or math.inf
    second_end = second.end or math.inf
    shared = min(first_end, second_end) - max(first.start, second.start)
    return 2 * shared >= min(first_end - first.start, second_end - second.start)
