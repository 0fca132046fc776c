"""The corrector: any recogniser's text in, better text out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lmforge.builds.folder import BuildDir
from lmforge.correction.candidates import CandidateFinder
from lmforge.correction.edits import write_edit
from lmforge.correction.model import CorrectionModel, load_default_model, load_tuned_model
from lmforge.denormalize.denormalizer import Denormalizer


@dataclass(frozen=True)
class Replacement:
    """One change that the corrector made.

    Attributes:
        start: Where the new text begins in the corrected line, in characters from 0.
        end: Where it ends.
        heard: What stood there, in the locale's script. It is empty if something was added.
        corrected: What stands there now. It is empty if something was removed.
        confidence: The model's probability of this change, against its rivals and against none.
        name: The listed name that the change makes, or None.
    """

    start: int
    end: int
    heard: str
    corrected: str
    confidence: float
    name: str | None


@dataclass(frozen=True)
class Correction:
    """A corrected line, in the locale's script, and the changes that were made to it, in order."""

    text: str
    changes: tuple[Replacement, ...]

    def denormalize(self, denormalizer: Denormalizer) -> "Correction":
        """Return the line in written form. A change widens to the numbers that it touches."""
        text, spans = denormalizer.align(self.text)
        spans.append((len(text), len(text)))
        changes = []
        for change in self.changes:
            start = spans[change.start][0]
            end = spans[change.end - 1][1] if change.corrected else start
            changes.append(replace(change, start=start, end=end, corrected=text[start:end]))
        return Correction(text, tuple(changes))


@dataclass(frozen=True)
class Corrector:
    """Corrects a recogniser's text by sound, with a build's lexicon, models and listed names.

    It is immutable, so threads may share one, and it never reads its build again. Correctors for
    several recognisers can share a build's memory: see `with_model`.
    """

    finder: CandidateFinder
    model: CorrectionModel

    @classmethod
    def load(cls, build: BuildDir | Path | str, recognizer: str | None = None) -> Self:
        """Load a build's corrector.

        Args:
            build: A build, or its folder.
            recognizer: The name under which the build was tuned, or None for the defaults.

        Raises:
            UserError: The build is not tuned for that recogniser.
            ArtifactError: The build is missing or damaged.
        """
        if not isinstance(build, BuildDir):
            build = BuildDir(build)
        model = load_default_model() if recognizer is None else load_tuned_model(build, recognizer)
        return cls(CandidateFinder(build), model)

    def with_model(self, model: CorrectionModel) -> Self:
        """Return a corrector of the same build with another model, such as a tuned one."""
        return type(self)(self.finder, model)

    def correct(self, hypotheses: str | Sequence[str]) -> Correction:
        """Correct one utterance.

        Args:
            hypotheses: The recognised text, or an n-best list with the best first. The best is
                what is corrected, and the others are evidence.

        Returns:
            The text with its changes. All else stays as it was, but for conversion of the script.
        """
        texts = [hypotheses] if isinstance(hypotheses, str) else list(hypotheses) or [""]
        line, clauses = self.finder.find(texts, self.model.confusions)
        parts = []
        changes = []
        copied = 0  # how much of the line has been dealt with
        growth = 0  # how much longer the changes so far have made it
        for found in clauses:
            for candidate, probability in self.model.choose(found):
                name = candidate.name.written if candidate.name else None
                start, end, text = write_edit(candidate.edit, found.clause, line, name or "")
                parts += [line[copied:start], text]
                copied = end
                new_start = start + growth
                new_end = new_start + len(text)
                confidence = round(probability, 3)
                changes.append(
                    Replacement(new_start, new_end, line[start:end], text, confidence, name)
                )
                growth = new_end - end
        return Correction("".join([*parts, line[copied:]]), tuple(changes))
