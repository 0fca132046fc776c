"""The documents and speech that a recipe measures with. Several builds can share one reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from lmforge.acoustic.inference import MAX_UTTERANCE_SECONDS, ClipFrames, compute_frames
from lmforge.asr.loading import SpeechModel, get_scales_key, map_acoustic_columns, open_acoustic
from lmforge.asr.utterances import MAX_DEV_UTTERANCES, sample_evenly
from lmforge.audio.manifest import Clip, find_transcribed_clips
from lmforge.core.errors import InputError
from lmforge.core.locale import Locale, get_locale
from lmforge.decode.columns import ColumnMap
from lmforge.metrics.webscore import read_documents
from lmforge.recipe import Evaluation, Recipe


@dataclass
class EvalSets:
    """A recipe's evaluation sets, each read or run through the acoustic model at most once."""

    settings: Evaluation
    locale: Locale

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self:
        """Return the sets that a recipe names under [evaluate]. Nothing is read yet."""
        return cls(recipe.evaluate, get_locale(recipe.locale))

    def check(self) -> None:
        """Raise a UserError for a missing clip or a bad acoustic model, before any long step."""
        for clips in (self._dev_clips, *self._test_clips.values()):
            for clip in clips:
                if not Path(clip.path).is_file():
                    raise InputError("there is no such file; check its manifest", clip.path)
        if self.settings.acoustic:
            _ = self.column_map

    @property
    def transcripts(self) -> list[str]:
        """The raw text of every dev and test clip."""
        every = (self._dev_clips, *self._test_clips.values())
        return [clip.text for clips in every for clip in clips if clip.text]

    @cached_property
    def documents(self) -> list[str] | None:
        """The collection for WebScore, if the recipe has one."""
        path = self.settings.documents
        return list(read_documents(path, self.locale)) if path else None

    @cached_property
    def column_map(self) -> ColumnMap:
        """The map from the acoustic model's columns to a graph's tokens."""
        return map_acoustic_columns(self.acoustic, self.locale)

    @property
    def scales_key(self) -> str:
        """The key of the acoustic model's scales in a build."""
        return get_scales_key(self.acoustic, self.column_map)

    @cached_property
    def dev(self) -> list[ClipFrames]:
        """The frames of at most MAX_DEV_UTTERANCES dev clips, evenly spaced."""
        return self._compute_frames(sample_evenly(self._dev_clips, MAX_DEV_UTTERANCES))

    @cached_property
    def tests(self) -> dict[str, list[ClipFrames]]:
        """The frames of each test set's clips."""
        return {name: self._compute_frames(clips) for name, clips in self._test_clips.items()}

    @cached_property
    def acoustic(self) -> SpeechModel:
        """The acoustic model."""
        return open_acoustic(self.settings.acoustic or "", self.locale)

    @cached_property
    def _dev_clips(self) -> list[Clip]:
        return find_transcribed_clips(self.settings.speech_dev)

    @cached_property
    def _test_clips(self) -> dict[str, list[Clip]]:
        return {name: find_transcribed_clips(files) for name, files in self.settings.speech.items()}

    def _compute_frames(self, clips: Sequence[Clip]) -> list[ClipFrames]:
        computed = list(compute_frames(self.acoustic, clips, MAX_UTTERANCE_SECONDS))
        if computed and all(each.error for each in computed):
            raise InputError(f"no clip of a speech set can be read. {computed[0].error}")
        return computed
