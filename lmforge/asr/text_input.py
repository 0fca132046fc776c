"""Turn text into a recogniser's input, to tune and test without audio.

There are two kinds of input: TYPED syllables, and posteriors from the SIMULATED channel. Readings
come from the shipped dictionary and not from the build, so every build of a locale is given the
same input. What has no reading is silent.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.simulated_channel import SimulatedChannel
from lmforge.asr.utterances import Utterance, UtteranceSet
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, TYPED, read_scales
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.decode.emissions import Emissions, make_emissions
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import Item, pronounce


def load_text_recognizers(build: BuildDir, rescore: bool = True) -> dict[str, Recognizer]:
    """Return a build's recognisers for TYPED and SIMULATED input, which share one decoder."""
    typed = Recognizer.load(build, rescore=rescore)
    simulated = replace(typed, scales=read_scales(build, SIMULATED), scales_key=SIMULATED)
    return {TYPED: typed, SIMULATED: simulated}


def make_text_set(recognizer: Recognizer, texts: Sequence[str]) -> UtteranceSet:
    """Return texts in spoken form as the input of one of `load_text_recognizers`."""
    if recognizer.scales_key == SIMULATED:
        channel = SimulatedChannel(recognizer.decoder.graph.tokens)
        convert = partial(_simulate, channel, recognizer.normalizer.locale)
    else:
        convert = partial(make_typed_emissions, recognizer)
    return UtteranceSet([Utterance(text, text, partial(convert, text)) for text in texts])


def to_syllables(text: str, locale: Locale) -> str:
    """Return spoken form as a user would type it: Jyutping or Pinyin, and English words."""
    return format_syllables(pronounce(text, locale))


def format_syllables(items: Iterable[Item]) -> str:
    """Return pronounced tokens as one typed line, without those that have no reading."""
    return " ".join(
        " ".join(reading) if is_han(token) else token for token, reading in items if reading
    )


def make_typed_emissions(recognizer: Recognizer, text: str) -> Emissions:
    """Return the emissions of spoken form that is typed as syllables with no mistake."""
    return recognizer.parse_syllables(to_syllables(text, recognizer.normalizer.locale))


def _simulate(channel: SimulatedChannel, locale: Locale, text: str) -> Emissions:
    phones = (phone for _, reading in pronounce(text, locale) for phone in reading or ())
    labels = [channel.labels[unit] for unit in get_phone_set(locale).to_units(phones)]
    return make_emissions(channel.simulate(labels), len(channel.labels))
