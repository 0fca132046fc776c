"""Train an acoustic model, from manifests of clips to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lmforge.acoustic.dataset import make_targets, split_dev_clips
from lmforge.asr.loading import open_acoustic
from lmforge.asr.pseudo_labels import label_confident_clips
from lmforge.asr.recognizer import Recognizer
from lmforge.audio import require_audio
from lmforge.audio.manifest import Clip, find_clips, find_transcribed_clips
from lmforge.builds.folder import BuildDir
from lmforge.core.drops import Drops, describe_drops
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.locale import DEFAULT_ACOUSTIC, DEFAULT_LOCALE, get_locale
from lmforge.core.progress import Progress, silent
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import Location
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.phones import PhoneSet, get_phone_set
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.normalize.normalizer import Normalizer, read_exceptions

if TYPE_CHECKING:
    from lmforge.acoustic.model import Network
    from lmforge.acoustic.train import TrainingExample

ENCODER = "openai/whisper-small"
PHONES = "separate-tone"
EPOCHS = 20


@dataclass(frozen=True)
class AcousticTrainResult:
    """A summary of an acoustic model's training.

    Attributes:
        encoder: The encoder's name, or that of the model that training continued from.
        clips: The number of clips that were trained on.
        hours: Their length.
        dropped: The number of other clips, by reason.
        dev_error_rates: The percentage of dev units wrong after each epoch.
        epoch: The one that is kept, counting from 1. It is 0 if none beat the starting model.
        start_error_rate: That percentage before the first epoch.
        pseudo_labeled: The number of clips with no text that were recognised with confidence.
    """

    encoder: str
    clips: int
    hours: float
    dropped: dict[str, int]
    dev_error_rates: list[float]
    epoch: int
    start_error_rate: float
    pseudo_labeled: int


def train_acoustic(
    manifests: Sequence[Location],
    output: Path | str,
    *,
    dev: Sequence[Location] = (),
    build: Path | str | None = None,
    acoustic: Path | str | None = None,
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
) -> AcousticTrainResult:
    """Train a CTC head for a phone set, over a frozen encoder, and write the model to a folder.

    Args:
        manifests: Manifests or Kaldi data folders of clips. With `build`, also sound files and
            folders of them.
        output: The folder to write.
        dev: Clips that choose the epoch. By default 5% of the speakers or clips are held out.
        build: For self-training, a build. Clips with no text are recognised with it and
            `acoustic`, and those that are recognised with confidence are trained on too.
        acoustic: One of lmforge's models, to continue from. It fixes the locale, the phone set,
            the encoder and the use of pitch. With `build`, the default is the shipped model.
        locale: The language of the speech.
        phones: The phone set that the model outputs.
        encoder: A Whisper or wav2vec 2.0 model's hub name or folder.
        layers: How many of its layers to run. By default all but the last, which is specialised
            for the encoder's own decoder.
        epochs: The number of passes over the clips.
        perturb: Whether to add a slower and a faster version of each clip, cut as short as
            queries, with reverberation and noise.
        pitch: Whether the head is given the pitch contour.
        lexicon: A file of your own readings, as in a recipe.
        exceptions: A file of your own spoken forms, as in a recipe.
        encoding: The manifests' encoding.
        progress: Announces each step.

    Returns:
        The numbers of clips used and dropped, and each epoch's error rate.

    Raises:
        UserError: An input cannot be read, the options conflict, or no clip can be used.
    """
    require_audio()
    if epochs < 1:
        raise UserError(option("epochs") + " must be at least 1")
    if (build or acoustic) and (phones, encoder, layers, pitch) != (PHONES, ENCODER, None, True):
        problem = "the model that training continues from fixes the phones, encoder and pitch"
        raise UserError(f"{problem}; drop those, or name another with " + option("acoustic"))
    clips = (find_clips if build else find_transcribed_clips)(manifests, encoding)
    dev_clips = find_transcribed_clips(dev, encoding)

    from lmforge.acoustic.encoder import load_encoder
    from lmforge.acoustic.feature_cache import FeatureCache
    from lmforge.acoustic.model import SETTINGS_FILE, save_acoustic
    from lmforge.acoustic.train import adapt_head, count_hours, fit_head

    inputs = [*manifests, *dev, *filter(None, (lexicon, exceptions))]
    with atomic_directory(Path(output), SETTINGS_FILE, inputs) as folder:
        start = _open_start(build, acoustic, locale) if build or acoustic else None
        units = start.phones if start else get_phone_set(get_locale(locale), phones)
        language = units.locale
        normalizer = Normalizer(language, read_exceptions(exceptions) if exceptions else ())
        pronouncer = Pronouncer(language, read_entries(lexicon, language) if lexicon else ())
        features = FeatureCache(
            start.network.encoder if start else load_encoder(encoder, layers, spare=1)
        )

        drops = Drops()
        labeled = clips
        pseudo_labeled = []
        if start and start.recognizer:
            labeled = [clip for clip in clips if clip.text]
            unlabeled = [clip for clip in clips if not clip.text]
            with progress(f"Recognising {len(unlabeled):,} clips that have no text"):
                posteriors = features.compute_posteriors(start.network.head, unlabeled, drops)
                pseudo_labeled = list(label_confident_clips(start.recognizer, posteriors, drops))
            if not labeled and not pseudo_labeled:
                raise InputError(f"no clip can be used; dropped {describe_drops(drops)}")
        train_clips, dev_clips = split_dev_clips(labeled + pseudo_labeled, dev_clips)
        drops["held out for dev"] = len(labeled) + len(pseudo_labeled) - len(train_clips)

        def encode(
            name: str, subset: list[Clip], augment: bool, dropped: Drops
        ) -> "list[TrainingExample]":
            with progress(f"Encoding {len(subset):,} {name} clips"):
                utterances = make_targets(subset, normalizer, pronouncer, dropped)
                examples = features.make_examples(utterances, units, augment, dropped)
            if not examples:
                raise InputError(f"no {name} clip can be used; dropped {describe_drops(dropped)}")
            return examples

        dev_examples = encode("dev", dev_clips, False, Drops())
        train = encode("training", train_clips, perturb, drops)
        hours = count_hours(train)
        train += features.make_noise_examples(len(train))
        if start:
            head, history = adapt_head(start.network.head, train, dev_examples, epochs, progress)
        else:
            tokens = len(units.units) + 1
            head, history = fit_head(train, dev_examples, tokens, epochs, pitch, progress)
        trained = AcousticTrainResult(
            encoder=start.source if start else encoder,
            clips=len(clips) - drops.total(),
            hours=round(hours, 2),
            dropped=dict(+drops),
            dev_error_rates=[epoch.error_rate for epoch in history[1:]],
            epoch=history.index(min(history)),
            start_error_rate=history[0].error_rate,
            pseudo_labeled=len(pseudo_labeled),
        )
        save_acoustic(folder, features.encoder, head, units, asdict(trained))
    return trained


class _Start(NamedTuple):
    """The model that training continues from and, for self-training, its recogniser."""

    source: str
    network: "Network"
    phones: PhoneSet
    recognizer: Recognizer | None


def _open_start(build: Path | str | None, acoustic: Path | str | None, locale: str) -> _Start:
    from lmforge.acoustic.model import AcousticModel, Network

    build_dir = BuildDir(build) if build else None
    language = build_dir.locale if build_dir else get_locale(locale)
    model = open_acoustic(acoustic or DEFAULT_ACOUSTIC, language)
    if not (
        isinstance(model, AcousticModel)
        and model.phones
        and isinstance(model.compute_logits, Network)
    ):
        problem = "training can continue only from one of lmforge's own CTC models"
        raise InputError(problem, model.source)
    if locale != DEFAULT_LOCALE and get_locale(locale) != model.phones.locale:
        raise InputError(f"it is for {model.phones.locale.name}, not {locale}", model.source)
    recognizer = Recognizer.load(build_dir, acoustic=model) if build_dir else None
    return _Start(model.source, model.compute_logits, model.phones, recognizer)
