"""Turn text into a recogniser's input, to tune and test without audio.

There are two kinds of input: TYPED syllables, and posteriors from the SIMULATED channel. Readings
come from the shipped dictionary and not from the build, so every build of a locale is given the
same input. What has no reading is silent.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.simulated_channel import SimulatedChannel
from lmforge.asr.utterances import Utterance, UtteranceSet
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, TYPED, read_scales
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.decode.emissions import Emissions
from lmforge.lexicon.phones import PhoneSet, get_phone_set
from lmforge.lexicon.pronounce import Item, Pronouncer, pronounce


def load_text_recognizers(build: BuildDir, rescore: bool = True) -> dict[str, Recognizer]:
    """Return a build's recognisers for TYPED and SIMULATED input, which share one decoder."""
    typed = Recognizer.load(build, rescore=rescore)
    simulated = replace(typed, scales=read_scales(build, SIMULATED), scales_key=SIMULATED)
    return {TYPED: typed, SIMULATED: simulated}


def make_text_set(recognizer: Recognizer, texts: Sequence[str]) -> UtteranceSet:
    """Return texts in spoken form as the input of one of `load_text_recognizers`."""
    locale = recognizer.normalizer.locale
    if recognizer.scales_key == SIMULATED:
        channel = SimulatedChannel(recognizer.ctc_decoder.graph.tokens)
        convert = partial(_simulate, channel, get_phone_set(locale))
    else:
        convert = partial(_type, recognizer)
    pronounced = zip(texts, Pronouncer(locale).map(texts), strict=True)
    return UtteranceSet([Utterance(t, t, partial(convert, items)) for t, items in pronounced])


def to_syllables(text: str, locale: Locale) -> str:
    """Return spoken form as a user would type it: Jyutping or Pinyin, and English words."""
    return format_syllables(pronounce(text, locale))


def format_syllables(items: Iterable[Item]) -> str:
    """Return pronounced tokens as one typed line, without those that have no reading."""
    return " ".join(
        " ".join(reading) if is_han(token) else token for token, reading in items if reading
    )


def _type(recognizer: Recognizer, items: Iterable[Item]) -> Emissions:
    return recognizer.parse_syllables(format_syllables(items))


def _simulate(channel: SimulatedChannel, phone_set: PhoneSet, items: Iterable[Item]) -> Emissions:
    phones = (phone for _, reading in items for phone in reading or ())
    logprobs = channel.simulate([channel.labels[unit] for unit in phone_set.to_units(phones)])
    costs = np.negative(logprobs, out=logprobs)
    return Emissions(costs, costs)
