"""Label clips with what a recogniser hears in them, for self-training.

The language model corrects many of the acoustic model's mistakes, so the recogniser's text can
teach it something. A clip is kept only if that text also fits its sound.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lmforge.asr.recognizer import Recognizer
from lmforge.audio.manifest import Clip
from lmforge.core.arrays import Float32s
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError

MIN_CONFIDENCE = 0.5


class PseudoLabel(NamedTuple):
    """A recognised text, and the probability of its alignment as a geometric mean for each unit.

    Unlike a text's share of its n-best list, this confidence does not fall with the length of the
    clip, nor because the text has homophones, which would train the same units.
    """

    text: str
    confidence: float


def recognize_label(recognizer: Recognizer, posteriors: Float32s) -> PseudoLabel:
    """Return the best text for some posteriors. If there is none, its confidence is 0."""
    decoder = recognizer.decoder
    try:
        emissions = recognizer.column_map.make_emissions(posteriors)
        candidates = decoder.candidates(emissions, recognizer.scales)
    except UserError:  # too flat to search
        return PseudoLabel("", 0.0)
    ranked = decoder.rank(candidates, recognizer.scales)
    if not ranked or not ranked[0].text:
        return PseudoLabel("", 0.0)
    path = candidates.paths[candidates.texts.index(ranked[0].text)]
    return PseudoLabel(ranked[0].text, math.exp(-path.acoustic / len(path.tokens)))


def label_confident_clips(
    recognizer: Recognizer, clips: Iterable[tuple[Clip, Float32s]], drops: Drops
) -> Iterator[Clip]:
    """Yield the clips whose posteriors are recognised with confidence, each with that text.

    The others are counted in `drops`.
    """
    for clip, posteriors in clips:
        label = recognize_label(recognizer, posteriors)
        if label.confidence >= MIN_CONFIDENCE:
            yield clip._replace(text=label.text)
        else:
            drops["not recognised with confidence"] += 1
