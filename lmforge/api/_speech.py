"""Tune a build for an acoustic model, and turn speech into text."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lmforge.acoustic.inference import MAX_AUDIO_SECONDS, MAX_UTTERANCE_SECONDS, compute_frames
from lmforge.api._decode import BEST_ONLY, Search
from lmforge.asr.loading import open_acoustic
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.results import Transcript
from lmforge.asr.tune import tune_and_save
from lmforge.asr.utterances import MAX_DEV_UTTERANCES, make_speech_set, sample_evenly
from lmforge.audio.manifest import find_clips, find_transcribed_clips
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import get_default_scales
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.locale import DEFAULT_ACOUSTIC
from lmforge.core.threads import map_in_order
from lmforge.io.files import Location


def transcribe(
    folder: Path | str,
    acoustic: Path | str = DEFAULT_ACOUSTIC,
    inputs: Sequence[Location] = (),
    search: Search = BEST_ONLY,
    encoding: str = "utf-8",
    *,
    written: bool = False,
) -> Iterator[Transcript]:
    """Yield a transcript for each clip, in order. One that cannot be read has an `error`.

    Args:
        folder: A build.
        acoustic: A folder from `train_acoustic` or `train_gmm`, or a Hugging Face CTC model's
            name or folder. By default, the shipped Cantonese model.
        inputs: Sound files, folders of them, manifests, Kaldi data folders, or "-" for audio on
            standard input.
        search: The beam, the length of the n-best lists, and whether to rescore them.
        encoding: The manifests' encoding.
        written: Give the texts and words in written form, as the build's log has them.

    Raises:
        UserError: The build, the model or a manifest cannot be read.
    """
    if not inputs:
        raise UserError("name the clips to transcribe with " + option("inputs"))
    build = BuildDir(folder)
    denormalizer = build.denormalizer if written else None
    clips = find_clips(inputs, encoding)
    model = open_acoustic(acoustic, build.locale)
    recognizer = Recognizer.load(build, acoustic=model, rescore=search.rescore, beam=search.beam)
    is_untuned = recognizer.scales == get_default_scales(recognizer.scales_key)
    if is_untuned and acoustic != DEFAULT_ACOUSTIC:  # which the default scales suit
        remedy = "tune the build on transcribed clips, with the same " + option("acoustic")
        warnings.warn("the decoder is not tuned for this model; " + remedy, stacklevel=2)
    decode = partial(recognizer.transcribe_clip, nbest=search.nbest)
    for transcript in map_in_order(decode, compute_frames(model, clips, MAX_AUDIO_SECONDS)):
        yield transcript.denormalize(denormalizer) if denormalizer else transcript


def tune_on_speech(
    folder: Path | str,
    acoustic: Path | str = DEFAULT_ACOUSTIC,
    dev: Sequence[Location] = (),
    encoding: str = "utf-8",
    limit: int = MAX_DEV_UTTERANCES,
) -> dict[str, dict[str, Any]]:
    """Fit the decoder's scales to an acoustic model, and store them in the build.

    Args:
        folder: A build.
        acoustic: The acoustic model, as for `transcribe`.
        dev: Manifests or Kaldi data folders of transcribed clips.
        encoding: The manifests' encoding.
        limit: The most clips to use.

    Returns:
        The scales and the dev error rates before and after, under the name of the model's graph.

    Raises:
        UserError: The build, the model or a manifest cannot be read, or no clip can be.
    """
    if not dev:
        raise UserError("name the clips to tune on with " + option("dev"))
    build = BuildDir(folder)
    clips = sample_evenly(find_transcribed_clips(dev, encoding), limit)
    model = open_acoustic(acoustic, build.locale)
    recognizer = Recognizer.load(build, acoustic=model)
    dev_set = make_speech_set(list(compute_frames(model, clips, MAX_UTTERANCE_SECONDS)), recognizer)
    if not dev_set.utterances:
        raise InputError("none of the dev clips can be read")
    return {recognizer.scales_key: tune_and_save(build, recognizer, dev_set).model_dump()}
