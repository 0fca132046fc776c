"""The training speech, with its transcripts in a phone set, as Kaldi's programs read it."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from typing import NamedTuple

from lmforge.acoustic.dataset import LabeledUtterance, count_problems, read_utterance
from lmforge.audio.segment import SAMPLE_RATE
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError
from lmforge.core.progress import track
from lmforge.core.threads import map_in_order
from lmforge.export.kaldi import SILENCE
from lmforge.graph.fst import Arc, Fst, make_fst
from lmforge.graph.lexicon_fst import LabeledLexicon, make_lexicon_fst
from lmforge.graph.storage import save_fst, save_lines
from lmforge.kaldi.archives import format_wave
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.lang import label_lexicon, write_phone_files
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import PhoneSet

FLAT_START_SECONDS = 1200  # of the shortest utterances, on which equal alignments are least wrong


class Recording(NamedTuple):
    """An utterance that has been read once. Its key is its rank, so that archives are sorted."""

    key: str
    utterance: LabeledUtterance
    seconds: float
    digest: str

    def read_wave(self) -> bytes:
        """Return its entry in an archive of audio."""
        usable, samples, _ = read_utterance(self.utterance)
        if usable.clips != self.utterance.clips:
            raise InputError("it changed during training", self.utterance.clips[0].path)
        return format_wave(self.key, samples)


def read_recordings(utterances: Sequence[LabeledUtterance], drops: Drops) -> list[Recording]:
    """Return the utterances that have sound, and count the other clips in `drops`."""
    recordings: list[Recording] = []
    for usable, samples, problems in track(
        map_in_order(read_utterance, utterances), len(utterances)
    ):
        count_problems(problems, drops)
        if usable.clips:
            key = f"{len(recordings):09}"
            digest = hashlib.sha256(samples.tobytes()).hexdigest()
            recordings.append(Recording(key, usable, len(samples) / SAMPLE_RATE, digest))
    return recordings


@dataclass(frozen=True)
class Corpus:
    """The recordings, dealt in turn to the jobs.

    A transcript's words are its Chinese syllables and English words, each named by its units.
    """

    recordings: Sequence[Recording]
    phones: PhoneSet
    jobs: int

    @property
    def seconds(self) -> float:
        """The length of all the audio."""
        return sum(recording.seconds for recording in self.recordings)

    @cached_property
    def audio_digest(self) -> str:
        """A digest of all the samples."""
        return hashlib.sha256("".join(each.digest for each in self.recordings).encode()).hexdigest()

    @cached_property
    def transcripts(self) -> dict[str, list[str]]:
        """The words of each recording, by its key."""
        return {
            each.key: [" ".join(self.phones.to_units(word)) for word in each.utterance.words]
            for each in self.recordings
        }

    @cached_property
    def labeled_lexicon(self) -> LabeledLexicon:
        """The transcripts' words, with optional silence between them."""
        return label_lexicon(self._lexicon, self.phones)

    def read_waves(self, job: int) -> Iterator[bytes]:
        """Yield a job's archive of audio."""
        return map(Recording.read_wave, self.recordings[job :: self.jobs])

    def sample(self, seconds: float) -> Sequence[Recording]:
        """Return evenly spaced recordings that last about so long in all."""
        return self.recordings[:: math.ceil(self.seconds / seconds)]

    def make_unigram(self) -> Fst:
        """Return G for a unigram of the transcripts' words."""
        counts = Counter(word for words in self.transcripts.values() for word in words)
        total = counts.total() + len(self.transcripts)
        arcs = (
            Arc(0, 0, self._labels[word], self._labels[word], math.log(total / count))
            for word, count in counts.items()
        )
        return make_fst(arcs, {0: math.log(total / len(self.transcripts))})

    def write_lang(self, runner: Runner) -> None:
        """Write the phone set's files, L, and each job's transcripts.

        The flat start has its own L and transcripts, with silence at both ends and nowhere else.
        """
        folder = runner.folder
        write_phone_files(folder, self.phones)
        no_silence = label_lexicon(self._lexicon, self.phones, silence=None)
        save_fst(folder / "L.fst", make_lexicon_fst(self.labeled_lexicon, backoff=None))
        save_fst(folder / "L-flat.fst", make_lexicon_fst(no_silence, backoff=None))
        for job in range(self.jobs):
            share = self.recordings[job :: self.jobs]
            shortest = sorted(_take_shortest(share, FLAT_START_SECONDS / self.jobs))
            save_lines(folder / f"text.{job}", self._format_transcripts(share))
            save_lines(folder / f"text-short.{job}", self._format_transcripts(shortest))
            save_lines(folder / f"text-flat.{job}", self._format_transcripts(shortest, SILENCE))

    @cached_property
    def _lexicon(self) -> Lexicon:
        words = {SILENCE}.union(*self.transcripts.values())
        return Lexicon.of(Entry(word, tuple(word.split())) for word in words)

    @cached_property
    def _labels(self) -> dict[str, int]:
        return {word: label for label, word in enumerate(self.labeled_lexicon.words)}

    def _format_transcripts(self, recordings: Iterable[Recording], *ends: str) -> Iterator[str]:
        for key, *_ in recordings:
            labels = (self._labels[word] for word in (*ends, *self.transcripts[key], *ends))
            yield " ".join([key, *map(str, labels)])


def _take_shortest(recordings: Sequence[Recording], seconds: float) -> list[Recording]:
    """Return the shortest recordings, until they last so long in all."""
    by_length = sorted(recordings, key=lambda each: each.seconds)
    starts = accumulate((each.seconds for each in by_length), initial=0.0)
    return by_length[: len(list(takewhile(lambda start: start < seconds, starts)))]
