"""Train an acoustic model, tune a build for one, and turn speech into text."""

import heapq
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lmforge.api.decoding import BEST_ONLY, Result, Search, tuned_figures
from lmforge.core.drops import Drops, describe_drops
from lmforge.core.errors import UserError
from lmforge.core.han import join_words
from lmforge.core.locale import DEFAULT_LOCALE, locale_named
from lmforge.core.progress import Progress, silent
from lmforge.corpus.files import Location
from lmforge.corpus.manifests import Clip, find_clips, transcribed_clips
from lmforge.corpus.output import replacing_folder
from lmforge.decode.decoder import DEPTH, Decoder, Hypothesis, Scales
from lmforge.decode.timing import Timed
from lmforge.evaluate.errors import Figures
from lmforge.lexicon.phones import phone_set
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.normalize.normalizer import Normalizer
from lmforge.pipeline.decoding import open_decoder
from lmforge.pipeline.folder import Build
from lmforge.pipeline.graphs import graph_name
from lmforge.pipeline.hearing import UTTERANCE_SECONDS, Sound, hear, open_acoustic, require_audio
from lmforge.pipeline.posteriors import Layout
from lmforge.pipeline.scales import default_scales, read_scales
from lmforge.pipeline.speech import readable, utterances
from lmforge.pipeline.tables import read_entries, read_exceptions

ENCODER, PHONES, EPOCHS = "openai/whisper-small", "separate-tone", 20
MAX_SECONDS = 2 * 3600  # of a file to transcribe
_HELD_OUT = 20  # with no dev clips, one in so many training speakers or clips serves


@dataclass(frozen=True)
class Trained:
    """`dev_error_rates` has each epoch's share of units wrong. The model is that of `epoch`."""

    encoder: str
    clips: int
    hours: float
    dropped: dict[str, int]
    dev_error_rates: list[float]
    epoch: int


@dataclass(frozen=True)
class Transcript(Result):
    """`words` are the best text's, in seconds. A clip with an `error` has no text."""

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
    """Train a CTC head for a phone set, over the first `layers` of a frozen `encoder`.

    By default that is all but its last layer, which serves its own decoder. `lexicon` and
    `exceptions` are files of your own readings and spoken forms, as in a recipe.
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

    from lmforge.acoustic.encoder import load_encoder
    from lmforge.acoustic.fitting import fit_head
    from lmforge.acoustic.models import SETTINGS, save_acoustic
    from lmforge.acoustic.sound import HOP, RATE
    from lmforge.pipeline.examples import Features, label

    inputs = [*manifests, *dev, *filter(None, (lexicon, exceptions))]
    with replacing_folder(Path(output), SETTINGS, inputs) as folder:
        features, sets = Features(load_encoder(encoder, layers, spare=1)), []
        for name, some in (("dev", dev_clips), ("training", clips)):
            with progress(f"Encoding {len(some):,} {name} clips"):
                said = label(some, normalizer, pronouncer, drops := Drops())
                sets.append(features.examples(said, units, perturb and some is clips, drops))
            if not sets[-1]:
                raise UserError(f"no {name} clip can be used; dropped {describe_drops(drops)}")
        held, train = sets
        hours = sum(example.takes[0].frames for example in train) * HOP / RATE / 3600
        train += features.noises(len(train))
        head, history = fit_head(train, held, len(units.units) + 1, epochs, pitch, progress)
        drops["held out for dev"] = len(given) - len(clips)
        rates, best = [epoch.error_rate for epoch in history], history.index(min(history)) + 1
        kept = len(given) - drops.total()
        trained = Trained(encoder, kept, round(hours, 2), dict(+drops), rates, best)
        save_acoustic(folder, features.encoder, head, units, asdict(trained))
    return trained


def _apart(clips: list[Clip], dev: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Training clips and dev clips, with none in both. Dev speakers are new if there are enough."""
    if not dev:
        speakers = sorted({clip.speaker for clip in clips}, key=lambda s: zlib.crc32(s.encode()))
        new = speakers[: len(speakers) // _HELD_OUT]
        dev = [clip for clip in clips if clip.speaker in new]
        dev = dev if 0 < len(dev) < len(clips) / 4 else clips[::_HELD_OUT]
    held = {Path(clip.path).resolve() for clip in dev}
    if not (rest := [clip for clip in clips if Path(clip.path).resolve() not in held]):
        raise UserError("no clip is left to train on beside the dev clips; give more")
    return rest, dev


def transcribe(
    folder: Path | str,
    acoustic: Path | str,
    inputs: Sequence[Location],
    search: Search = BEST_ONLY,
    encoding: str = "utf-8",
) -> Iterator[Transcript]:
    """A transcript for each sound file, and for each clip of a manifest, in order.

    `acoustic` is a folder from `train_acoustic`, or a Hugging Face CTC model's name or folder.
    """
    build, clips = Build(folder), find_clips(inputs, encoding)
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
    start, lists, words = time.thread_time(), [], []
    for part in sound.parts:
        found = decoder.candidates(frames := part.frames(layout), scales, max(nbest, DEPTH))
        if ranked := decoder.rank(found, scales)[:nbest]:
            lists.append(ranked)
            for word, *ends in decoder.timings(
                found.paths[found.texts.index(ranked[0].text)], frames
            ):
                words.append(Timed(word, *(round(float(part.times[int(end)]), 2) for end in ends)))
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
    """The best texts of a whole clip, from those of its parts."""
    whole = lists[0] if lists else []
    for ranked in lists[1:]:
        pairs = ((a, b) for place, a in enumerate(whole, 1) for b in ranked[: nbest // place])
        whole = [
            Hypothesis(join_words(f"{a.text} {b.text}".split()), a[1] * b[1], a.cost + b.cost)
            for a, b in heapq.nsmallest(nbest, pairs, key=lambda pair: pair[0].cost + pair[1].cost)
        ]
    return whole


def tune_on_speech(
    folder: Path | str, acoustic: Path | str, dev: Sequence[Location], encoding: str = "utf-8"
) -> dict[str, Figures]:
    """Fit the decoder's scales to an acoustic model on transcribed clips, and keep them."""
    build, clips = Build(folder), transcribed_clips(dev, encoding)
    model, layout = open_acoustic(str(acoustic), build.locale)
    if not (sounds := readable(list(hear(model, clips, UTTERANCE_SECONDS)))):
        raise UserError("none of the dev clips can be read")
    decoder, key = open_decoder(build, layout.inventory), graph_name(layout.inventory)
    return {key: tuned_figures(build, key, decoder, utterances(build, layout, sounds))}
