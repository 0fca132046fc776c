"""Tune a build for an acoustic model, and turn speech into text."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from lmforge.acoustic.inference import MAX_UTTERANCE_SECONDS, compute_posteriors
from lmforge.api._decode import BEST_ONLY, Search
from lmforge.asr.evaluate import drop_unreadable, pair_utterances
from lmforge.asr.recognizer import open_acoustic, open_decoder, transcribe_clip
from lmforge.asr.results import Transcript
from lmforge.asr.tune import tune_and_save
from lmforge.audio.manifest import find_clips, find_transcribed_clips
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import get_default_scales, read_scales
from lmforge.core.errors import UserError
from lmforge.graph.tokens.inventory import get_graph_name
from lmforge.io.files import Location
from lmforge.metrics.error_rate import Metrics

MAX_SECONDS = 2 * 3600  # of a file to transcribe


def transcribe(
    folder: Path | str,
    acoustic: Path | str,
    inputs: Sequence[Location],
    search: Search = BEST_ONLY,
    encoding: str = "utf-8",
) -> Iterator[Transcript]:
    """Yield a transcript for each clip, in order. One that cannot be read has an `error`.

    Args:
        folder: A build.
        acoustic: A folder from `train_acoustic`, or a Hugging Face CTC model's name or folder.
        inputs: Sound files, folders of them, manifests, Kaldi data folders, or "-" for audio on
            standard input.
        search: The beam, the length of the n-best lists, and whether to rescore them.
        encoding: The manifests' encoding.

    Raises:
        UserError: The build, the model or a manifest cannot be read.
    """
    build = BuildDir(folder)
    clips = find_clips(inputs, encoding)
    model, column_map = open_acoustic(str(acoustic), build.locale)
    decoder = open_decoder(build, column_map.inventory, search.rescore, search.beam)
    scales = read_scales(build, get_graph_name(column_map.inventory))
    if scales == get_default_scales(get_graph_name(column_map.inventory)):
        remedy = f"lmforge tune {folder} DEV.tsv --acoustic {acoustic}"
        warnings.warn(f"the decoder is not tuned for this model; try {remedy}", stacklevel=2)
    for sound in compute_posteriors(model, clips, MAX_SECONDS):
        yield transcribe_clip(sound, column_map, decoder, scales, search.nbest)


def tune_on_speech(
    folder: Path | str, acoustic: Path | str, dev: Sequence[Location], encoding: str = "utf-8"
) -> dict[str, Metrics]:
    """Fit the decoder's scales to an acoustic model, and store them in the build.

    Args:
        folder: A build.
        acoustic: The acoustic model, as for `transcribe`.
        dev: Manifests or Kaldi data folders of transcribed clips.
        encoding: The manifests' encoding.

    Returns:
        The scales and the dev error rates before and after, under the name of the model's graph.

    Raises:
        UserError: The build, the model or a manifest cannot be read, or no clip can be.
    """
    build = BuildDir(folder)
    clips = find_transcribed_clips(dev, encoding)
    model, column_map = open_acoustic(str(acoustic), build.locale)
    sounds = drop_unreadable(list(compute_posteriors(model, clips, MAX_UTTERANCE_SECONDS)))
    if not sounds:
        raise UserError("none of the dev clips can be read")
    decoder = open_decoder(build, column_map.inventory)
    key = get_graph_name(column_map.inventory)
    return {key: tune_and_save(build, key, decoder, pair_utterances(build, column_map, sounds))}
