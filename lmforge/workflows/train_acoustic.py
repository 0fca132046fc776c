"""Train an acoustic model, from manifests of clips to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from lmforge.acoustic.dataset import split_dev_clips
from lmforge.audio import require_audio
from lmforge.audio.manifest import Clip, find_transcribed_clips
from lmforge.core.drops import Drops, describe_drops
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.progress import Progress, silent
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import Location
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.normalize.normalizer import Normalizer, read_exceptions

ENCODER = "openai/whisper-small"
PHONES = "separate-tone"
EPOCHS = 20


@dataclass(frozen=True)
class AcousticTrainResult:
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
) -> AcousticTrainResult:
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
        raise UserError(option("epochs") + " must be at least 1")
    language = get_locale(locale)
    units = get_phone_set(language, phones)
    normalizer = Normalizer(language, read_exceptions(exceptions) if exceptions else ())
    pronouncer = Pronouncer(language, read_entries(lexicon, language) if lexicon else ())
    given = find_transcribed_clips(manifests, encoding)
    clips, dev_clips = split_dev_clips(given, find_transcribed_clips(dev, encoding))

    from lmforge.acoustic.dataset import make_targets
    from lmforge.acoustic.encoder import load_encoder
    from lmforge.acoustic.feature_cache import FeatureCache
    from lmforge.acoustic.model import SETTINGS_FILE, save_acoustic
    from lmforge.acoustic.train import TrainingExample, fit_head
    from lmforge.audio.segment import HOP, SAMPLE_RATE

    inputs = [*manifests, *dev, *filter(None, (lexicon, exceptions))]
    with atomic_directory(Path(output), SETTINGS_FILE, inputs) as folder:
        features = FeatureCache(load_encoder(encoder, layers, spare=1))

        def encode(
            name: str, subset: list[Clip], augment: bool
        ) -> tuple[list[TrainingExample], Drops]:
            dropped = Drops()
            with progress(f"Encoding {len(subset):,} {name} clips"):
                labeled = make_targets(subset, normalizer, pronouncer, dropped)
                examples = features.make_examples(labeled, units, augment, dropped)
            if not examples:
                raise InputError(f"no {name} clip can be used; dropped {describe_drops(dropped)}")
            return examples, dropped

        dev_examples, _ = encode("dev", dev_clips, augment=False)
        train, drops = encode("training", clips, augment=perturb)
        drops["held out for dev"] = len(given) - len(clips)
        hours = sum(example.variants[0].frames for example in train) * HOP / SAMPLE_RATE / 3600
        train += features.make_noise_examples(len(train))
        head, history = fit_head(train, dev_examples, len(units.units) + 1, epochs, pitch, progress)
        trained = AcousticTrainResult(
            encoder=encoder,
            clips=len(given) - drops.total(),
            hours=round(hours, 2),
            dropped=dict(+drops),
            dev_error_rates=[epoch.error_rate for epoch in history],
            epoch=history.index(min(history)) + 1,
        )
        save_acoustic(folder, features.encoder, head, units, asdict(trained))
    return trained
