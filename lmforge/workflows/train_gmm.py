"""Train a GMM-HMM through Kaldi, from manifests of clips to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from lmforge.acoustic.dataset import make_targets
from lmforge.audio import require_audio
from lmforge.audio.manifest import find_transcribed_clips
from lmforge.core.drops import Drops, describe_drops
from lmforge.core.errors import InputError
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.progress import Progress, silent
from lmforge.core.threads import THREADS
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import Location
from lmforge.kaldi.commands import find_program
from lmforge.kaldi.corpus import Corpus, read_recordings
from lmforge.kaldi.model import SETTINGS_FILE, Steps, save_gmm
from lmforge.kaldi.train import train_stages
from lmforge.kaldi.workspace import Workspace
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.normalize.normalizer import Normalizer, read_exceptions

PHONES = "main-vowel"
MIN_SECONDS = 60  # of speech. With less, Kaldi cannot even estimate the transforms
MIN_UTTERANCES_PER_JOB = 20


@dataclass(frozen=True)
class GmmTrainResult:
    """A summary of a GMM-HMM's training.

    Attributes:
        clips: The number of clips that the last stage was trained on.
        hours: Their length.
        dropped: The number of other clips, by reason.
        unaligned: The ids of those that could not be aligned. Their text is often wrong.
    """

    clips: int
    hours: float
    dropped: dict[str, int]
    unaligned: list[str]


def train_gmm(
    manifests: Sequence[Location],
    output: Path | str,
    *,
    locale: str = DEFAULT_LOCALE,
    phones: str = PHONES,
    pitch: bool = True,
    triphones: bool = True,
    lda: bool = True,
    stc: bool = True,
    vtln: bool = True,
    mmi: bool = True,
    lexicon: Location | None = None,
    exceptions: Location | None = None,
    encoding: str = "utf-8",
    progress: Progress = silent,
) -> GmmTrainResult:
    """Train a GMM-HMM for a phone set with Kaldi's programs, and write it to a folder.

    Finished steps are kept in the user's cache. So a run that was killed resumes, and one with
    other later steps shares the earlier ones.

    Args:
        manifests: Manifests or Kaldi data folders of transcribed clips.
        output: The folder to write.
        locale: The language of the speech.
        phones: The phone set.
        pitch: Whether the features have pitch beside PLP.
        triphones: Whether phones depend on their neighbours, through a decision tree.
        lda: Whether linear discriminant analysis of spliced frames replaces the deltas.
        stc: Whether to fit semi-tied covariances.
        vtln: Whether to normalise each clip's vocal tract length.
        mmi: Whether to end with boosted maximum mutual information training.
        lexicon: A file of your own readings, as in a recipe.
        exceptions: A file of your own spoken forms, as in a recipe.
        encoding: The manifests' encoding.
        progress: Announces each step.

    Returns:
        The numbers of clips used and dropped.

    Raises:
        UserError: An input is unreadable, there is too little speech, or Kaldi is missing or fails.
    """
    find_program()
    require_audio(neural=False)
    language = get_locale(locale)
    units = get_phone_set(language, phones)
    steps = Steps(pitch, triphones, lda, stc, vtln, mmi)
    clips = find_transcribed_clips(manifests, encoding)
    inputs = [*manifests, *filter(None, (lexicon, exceptions))]
    with atomic_directory(Path(output), SETTINGS_FILE, inputs) as folder:
        normalizer = Normalizer(language, read_exceptions(exceptions) if exceptions else ())
        pronouncer = Pronouncer(language, read_entries(lexicon, language) if lexicon else ())
        drops = Drops()
        with progress(f"Reading {len(clips):,} clips"):
            recordings = read_recordings(make_targets(clips, normalizer, pronouncer, drops), drops)
        jobs = max(1, min(THREADS, len(recordings) // MIN_UTTERANCES_PER_JOB))
        corpus = Corpus(recordings, units, jobs)
        if corpus.seconds < MIN_SECONDS:
            problem = (
                f"training needs {MIN_SECONDS} s of speech, and there are {corpus.seconds:.0f}"
            )
            raise InputError(f"{problem}; dropped {describe_drops(drops)}" if +drops else problem)

        parts = train_stages(Workspace(jobs, progress), corpus, steps)
        unaligned = [
            clip.id
            for each in recordings
            if each.key not in parts.aligned
            for clip in each.utterance.clips
        ]
        drops["could not be aligned"] = len(unaligned)
        seconds = sum(each.seconds for each in recordings if each.key in parts.aligned)
        trained = GmmTrainResult(
            len(clips) - drops.total(), round(seconds / 3600, 2), dict(+drops), unaligned
        )
        summary = asdict(trained)
        del summary["unaligned"]  # ids can name speakers, and a model gets passed on
        save_gmm(folder, parts.files, units, steps, summary)
    return trained
