"""Turn transcribed clips into an acoustic model's targets, and hold some out for dev."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmforge.audio.manifest import Clip
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.lexicon.syllables import is_syllable
from lmforge.metrics.transcripts import normalize_for_scoring
from lmforge.normalize.normalizer import Normalizer

# A speaker's isolated syllables are joined, so that their pitches show each other's tones.
SYLLABLES_PER_CONCAT = 12

_DEV_ONE_IN = 20  # with no dev clips given, one in so many speakers or clips is held out


class LabeledUtterance(NamedTuple):
    """A training utterance: clips that are played in turn, and their base units.

    It has several clips only if it is `isolated`, and then each clip is one syllable.
    """

    clips: tuple[Clip, ...]
    units: tuple[str, ...]
    isolated: bool = False


def make_targets(
    clips: Sequence[Clip], normalizer: Normalizer, pronouncer: Pronouncer, drops: Drops
) -> list[LabeledUtterance]:
    """Return the clips as utterances labelled with tonal syllables and English phones.

    Text that is tonal syllables already is taken as it stands. A speaker's one-syllable clips are
    joined in groups. Clips with no text or no reading are counted in `drops`.
    """
    labeled = []
    isolated: dict[str, list[tuple[Clip, str]]] = {}  # by speaker
    for clip in clips:
        units = tuple((clip.text or "").lower().split())
        if not all(is_syllable(unit, normalizer.locale) for unit in units):
            spoken = normalize_for_scoring(clip.text or "", normalizer)
            readings = [reading for _, reading in pronouncer.items(spoken)]
            if not all(readings):
                drops["no reading"] += 1
                continue
            units = tuple(unit for reading in readings for unit in reading or ())
        if not units:
            drops["no text"] += 1
        elif len(units) == 1 and clip.speaker:
            isolated.setdefault(clip.speaker, []).append((clip, units[0]))
        else:
            labeled.append(LabeledUtterance((clip,), units))
    for pairs in isolated.values():
        shuffled = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
        for start in range(0, len(shuffled), SYLLABLES_PER_CONCAT):
            group, syllables = zip(*shuffled[start : start + SYLLABLES_PER_CONCAT], strict=True)
            labeled.append(LabeledUtterance(group, syllables, isolated=True))
    return labeled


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
