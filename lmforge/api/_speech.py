"""Train an acoustic model, tune a build for one, and turn speech into text."""

import heapq
import math
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lmforge.acoustic.inference import UTTERANCE_SECONDS, Sound, hear, open_acoustic, require_audio
from lmforge.api._decode import BEST_ONLY, Result, Search, tuned_figures
from lmforge.asr.evaluate_speech import readable, utterances
from lmforge.asr.posterior_files import Layout
from lmforge.asr.recognizer import open_decoder
from lmforge.audio.manifest import Clip, find_clips, transcribed_clips
from lmforge.builds.folder import Build
from lmforge.builds.graphs import graph_name
from lmforge.builds.scales import default_scales, read_scales
from lmforge.core.drops import Drops, describe_drops
from lmforge.core.errors import UserError
from lmforge.core.han import join_words
from lmforge.core.locale import DEFAULT_LOCALE, locale_named
from lmforge.core.progress import Progress, silent
from lmforge.decode.alignment import Timed
from lmforge.decode.decoder import DEPTH, Decoder, Hypothesis, Scales
from lmforge.io.atomic import replacing_folder
from lmforge.io.files import Location
from lmforge.lexicon.phones import phone_set
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.metrics.error_rate import Figures
from lmforge.normalize.normalizer import Normalizer
from lmforge.pipeline.tables import read_entries, read_exceptions

ENCODER = "openai/whisper-small"
PHONES = "separate-tone"
EPOCHS = 20
MAX_SECONDS = 2 * 3600  # of a file to transcribe
_HELD_OUT = 20  # with no dev clips, one in so many training speakers or clips serves


@dataclass(frozen=True)
class Trained:
    """A summary of an acoustic model's training.

    `dev_error_rates` has each epoch's percentage of units wrong. The model is that of `epoch`,
    which counts from 1.
    """

    encoder: str
    clips: int
    hours: float
    dropped: dict[str, int]
    dev_error_rates: list[float]
    epoch: int


@dataclass(frozen=True)
class Transcript(Result):
    """What was recognised in one clip.

    `words` are the best text's, timed in seconds from the clip's start. A clip that is `silent`
    or has an `error` has no text.
    """

    words: list[Timed] = field(default_factory=list)
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    silent: bool = False
    error: str | None = None


def train_acoustic(
    manifests: Sequence[Location],
    output: Path | str,
    *,
    dev: Sequence[Location] = (),
    locale: str = DEFAULT_LOCALE,
    phones: str = PHONES,
    encoder: str = ENCODER,
    layers: int | None = None,
    epochs: int = EPOCHS,
    perturb: bool = True,
    pitch: bool = True,
    lexicon: Location | None = None,
    exceptions: Location | None = None,
    encoding: str = "utf-8",
    progress: Progress = silent,
) -> Trained:
    """Train a CTC head for a phone set, over a frozen encoder, and write the model to a folder.

    Args:
        manifests: Manifests or Kaldi data folders of transcribed clips.
        output: The folder to write.
        dev: Clips that choose the epoch. By default 5% of the speakers or clips are held out.
        locale: The language of the speech.
        phones: The phone set that the model outputs.
        encoder: A Whisper or wav2vec 2.0 model's hub name or folder.
        layers: How many of its layers to run. By default all but the last, which is specialised
            for the encoder's own decoder.
        epochs: The number of passes over the clips.
        perturb: Whether to add a slower and a faster version of each clip, with noise.
        pitch: Whether the head is given the pitch contour.
        lexicon: A file of your own readings, as in a recipe.
        exceptions: A file of your own spoken forms, as in a recipe.
        encoding: The manifests' encoding.
        progress: Announces each step.

    Returns:
        The numbers of clips used and dropped, and each epoch's error rate.

    Raises:
        UserError: An input cannot be read, or no clip can be used.
    """
    require_audio()
    if epochs < 1:
        raise UserError("--epochs must be at least 1")
    where = locale_named(locale)
    units = phone_set(where, phones)
    normalizer = Normalizer(where, read_exceptions(exceptions) if exceptions else ())
    pronouncer = Pronouncer(where, read_entries(lexicon, where) if lexicon else ())
    given = transcribed_clips(manifests, encoding)
    clips, dev_clips = _apart(given, transcribed_clips(dev, encoding))

    from lmforge.acoustic.dataset import Features, label
    from lmforge.acoustic.encoder import load_encoder
    from lmforge.acoustic.model import SETTINGS, save_acoustic
    from lmforge.acoustic.train import Example, fit_head
    from lmforge.audio.segment import HOP, RATE

    inputs = [*manifests, *dev, *filter(None, (lexicon, exceptions))]
    with replacing_folder(Path(output), SETTINGS, inputs) as folder:
        features = Features(load_encoder(encoder, layers, spare=1))

        def encode(name: str, subset: list[Clip], augment: bool) -> tuple[list[Example], Drops]:
            dropped = Drops()
            with progress(f"Encoding {len(subset):,} {name} clips"):
                labeled = label(subset, normalizer, pronouncer, dropped)
                examples = features.examples(labeled, units, augment, dropped)
            if not examples:
                raise UserError(f"no {name} clip can be used; dropped {describe_drops(dropped)}")
            return examples, dropped

        held, _ = encode("dev", dev_clips, augment=False)
        train, drops = encode("training", clips, augment=perturb)
        drops["held out for dev"] = len(given) - len(clips)
        hours = sum(example.takes[0].frames for example in train) * HOP / RATE / 3600
        train += features.noises(len(train))
        head, history = fit_head(train, held, len(units.units) + 1, epochs, pitch, progress)
        trained = Trained(
            encoder=encoder,
            clips=len(given) - drops.total(),
            hours=round(hours, 2),
            dropped=dict(+drops),
            dev_error_rates=[epoch.error_rate for epoch in history],
            epoch=history.index(min(history)) + 1,
        )
        save_acoustic(folder, features.encoder, head, units, asdict(trained))
    return trained


def _apart(clips: list[Clip], dev: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Return the training clips whose audio is in no dev clip, and the dev clips.

    With no dev clips given, whole speakers are held out if there are enough, or else single clips.
    """
    if not dev:
        speakers = sorted({clip.speaker for clip in clips}, key=lambda s: zlib.crc32(s.encode()))
        held_speakers = speakers[: len(speakers) // _HELD_OUT]
        dev = [clip for clip in clips if clip.speaker in held_speakers]
        if not 0 < len(dev) < len(clips) / 4:
            dev = clips[::_HELD_OUT]
    dev_by_file: dict[Path, list[Clip]] = {}
    for clip in dev:
        dev_by_file.setdefault(Path(clip.path).resolve(), []).append(clip)
    rest = [
        clip
        for clip in clips
        if not any(_overlap(clip, held) for held in dev_by_file.get(Path(clip.path).resolve(), ()))
    ]
    if not rest:
        raise UserError("no clip is left to train on beside the dev clips; give more")
    return rest, dev


def _overlap(first: Clip, second: Clip) -> bool:
    """Return True if two clips of one file share over half of the shorter.

    Neighbouring segments often share a margin, which holds none of their words.
    """
    first_end = first.end or math.inf
    second_end = second.end or math.inf
    shared = min(first_end, second_end) - max(first.start, second.start)
    return 2 * shared >= min(first_end - first.start, second_end - second.start)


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
    build = Build(folder)
    clips = find_clips(inputs, encoding)
    model, layout = open_acoustic(str(acoustic), build.locale)
    decoder = open_decoder(build, layout.inventory, search.rescore, search.beam)
    scales = read_scales(build, graph_name(layout.inventory))
    if scales == default_scales(graph_name(layout.inventory)):
        remedy = f"lmforge tune {folder} DEV.tsv --acoustic {acoustic}"
        warnings.warn(f"the decoder is not tuned for this model; try {remedy}", stacklevel=2)
    for sound in hear(model, clips, MAX_SECONDS):
        yield _transcript(sound, layout, decoder, scales, search.nbest)


def _transcript(
    sound: Sound, layout: Layout, decoder: Decoder, scales: Scales, nbest: int
) -> Transcript:
    """Decode a clip part by part, and join the parts' texts and word timings."""
    start = time.thread_time()
    lists = []
    words = []
    for part in sound.parts:
        frames = part.frames(layout)
        found = decoder.candidates(frames, scales, max(nbest, DEPTH))
        ranked = decoder.rank(found, scales)[:nbest]
        if not ranked:
            continue
        lists.append(ranked)
        best_path = found.paths[found.texts.index(ranked[0].text)]
        for word, *ends in decoder.timings(best_path, frames):
            seconds = [round(float(part.times[int(frame)]), 2) for frame in ends]
            words.append(Timed(word, *seconds))
    return Transcript(
        sound.clip.id,
        _joined(lists, nbest),
        words=words,
        seconds=round(sound.seconds, 2),
        cpu_seconds=round(sound.cpu_seconds + time.thread_time() - start, 3),
        silent=not (sound.parts or sound.error),
        error=sound.error,
    )


def _joined(lists: list[list[Hypothesis]], nbest: int) -> list[Hypothesis]:
    """Return a whole clip's n-best list, from those of its parts."""
    whole = lists[0] if lists else []
    for ranked in lists[1:]:
        pairs = ((a, b) for place, a in enumerate(whole, 1) for b in ranked[: nbest // place])
        whole = [
            Hypothesis(
                join_words(f"{a.text} {b.text}".split()),
                a.confidence * b.confidence,
                a.cost + b.cost,
            )
            for a, b in heapq.nsmallest(nbest, pairs, key=lambda pair: pair[0].cost + pair[1].cost)
        ]
    return whole


def tune_on_speech(
    folder: Path | str, acoustic: Path | str, dev: Sequence[Location], encoding: str = "utf-8"
) -> dict[str, Figures]:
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
    build = Build(folder)
    clips = transcribed_clips(dev, encoding)
    model, layout = open_acoustic(str(acoustic), build.locale)
    sounds = readable(list(hear(model, clips, UTTERANCE_SECONDS)))
    if not sounds:
        raise UserError("none of the dev clips can be read")
    decoder = open_decoder(build, layout.inventory)
    key = graph_name(layout.inventory)
    return {key: tuned_figures(build, key, decoder, utterances(build, layout, sounds))}
