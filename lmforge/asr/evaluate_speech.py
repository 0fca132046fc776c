"""A build's figures on real speech: tune on the dev clips, then decode the test clips."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from lmforge.acoustic.inference import Part, Sound
from lmforge.asr.eval_sets import Material
from lmforge.asr.evaluate import Heard, recognise, summarise
from lmforge.asr.posterior_files import Layout
from lmforge.asr.recognizer import open_decoder
from lmforge.asr.tune import Utterances, tune
from lmforge.builds.folder import Build
from lmforge.builds.graphs import graph_name
from lmforge.builds.scales import default_scales, write_scales
from lmforge.decode.decoder import Decoder, Scales
from lmforge.decode.emissions import Frames
from lmforge.metrics.error_rate import Figures
from lmforge.metrics.readings import ReadingMatcher
from lmforge.metrics.transcripts import scoring_form, terms_of
from lmforge.metrics.webscore import Collection, webscore


def evaluate_speech(build: Build, material: Material) -> Figures:
    """Tune the decoder on the dev clips, store its scales in the build, and score the test clips.

    Returns:
        The graph's name, the scales, and "tests". Each test set has the metrics of `summarise`,
        the real-time factor on one core, and "webscore" if there are documents.
    """
    layout = material.layout
    key = graph_name(layout.inventory)
    decoder = open_decoder(build, layout.inventory)
    scales = default_scales(key)
    dev = readable(material.dev)
    if dev:
        scales = tune(decoder, utterances(build, layout, dev), scales)
        write_scales(build, key, scales)

    pairing = ReadingMatcher(build.processor.normalizer).match
    tests = {}
    pairs = {}
    for name, every in material.tests.items():
        sounds = readable(every)
        said = [sound.clip.text or "" for sound in sounds]
        heard = recognised(decoder, scales, layout, sounds)
        seconds = sum(sound.seconds for sound in sounds)
        work = sum(sound.cpu_seconds for sound in sounds) + sum(each.seconds for each in heard)
        tests[name] = summarise(said, heard, terms_of(build.locale), pairing) | {
            "unreadable": len(every) - len(sounds),
            "audio_seconds": round(seconds, 1),
            "real_time_factor": round(work / seconds, 4) if seconds else None,
        }
        spoken = [pairing(text, each.ranked[0]) for text, each in zip(said, heard, strict=True)]
        pairs[name] = [ref for ref, _ in spoken], [hyp for _, hyp in spoken]
    if material.documents and pairs:
        queries = (text for pair in pairs.values() for texts in pair for text in texts)
        collection = Collection(material.documents, queries)
        for name, pair in pairs.items():
            tests[name]["webscore"] = webscore(collection, *pair)
    return {"graph": key, "tuned_on": len(dev), "scales": asdict(scales), "tests": tests}


def readable(sounds: Sequence[Sound]) -> list[Sound]:
    """Return the clips that could be read, with a warning for each other one."""
    for sound in sounds:
        if sound.error:
            warnings.warn(f"a clip is left out. {sound.error}", stacklevel=2)
    return [sound for sound in sounds if not sound.error]


def references(build: Build, sounds: Sequence[Sound]) -> list[str]:
    """Return each clip's transcript in its usual spoken form."""
    return [scoring_form(sound.clip.text or "", build.processor.normalizer) for sound in sounds]


def utterances(build: Build, layout: Layout, sounds: Sequence[Sound]) -> Utterances:
    """Return the clips' frames and references, as the tuner takes them."""
    said = references(build, sounds)
    return lambda: zip((_frames(sound, layout) for sound in sounds), said, strict=True)


def recognised(
    decoder: Decoder, scales: Scales, layout: Layout, sounds: Sequence[Sound]
) -> list[Heard]:
    """Return the result of decoding each clip."""
    return list(recognise(decoder, scales, (_frames(sound, layout) for sound in sounds)))


def _frames(sound: Sound, layout: Layout) -> Frames:
    """Return the frames of a clip that is short enough to be one part. A silent one has none."""
    [part] = sound.parts or [Part(np.empty((0, len(layout.names)), np.float16), np.zeros(1))]
    return part.frames(layout)
