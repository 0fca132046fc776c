"""The correction model: the weights of the evidence, and any one recogniser's confusions.

The default model ships in weights.json, which tools/tables/correction.py writes. A tuned one is
kept in its build, as tuning/correction/NAME.json.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np
from pydantic import BaseModel, FiniteFloat, ValidationError

from lmforge.builds.folder import TUNING, BuildDir
from lmforge.core.arrays import Float64s, Int64s
from lmforge.core.errors import ArtifactError, UserError, option
from lmforge.correction.candidates import ClauseCandidates
from lmforge.correction.confusions import Confusion, ConfusionFeatures, Confusions
from lmforge.correction.features import Candidate, Features
from lmforge.correction.selection import compute_posteriors, select_edits
from lmforge.io.atomic import atomic_write

FORMAT = 1
FEATURE_NAMES = (*Features._fields, *ConfusionFeatures._fields)
MAX_NAME_LENGTH = 60

# The log odds that an edit must reach, summed over its kinds. A right edit of a name often corrects
# several characters, and a wrong one from an n-best list often spoils several.
_MARGINS = {"chinese": -0.3, "name": -0.5, "alternative": 1.4}
_MAX_FILE_NAME_LENGTH = 200
_FOLDER = f"{TUNING}/correction"


class Evidence(NamedTuple):
    """The candidates of a clause that a model considers, with all of their features.

    Attributes:
        indices: Their places among the clause's candidates.
        spans: Each one's first word and the one after its last, of shape (candidates, 2).
        features: Of shape (candidates, len(FEATURE_NAMES)).
    """

    indices: Int64s
    spans: Int64s
    features: Float64s


def gather_evidence(found: ClauseCandidates, confusions: Confusions) -> Evidence:
    """Add the confusions' features to a clause's, and drop what only other confusions suggested."""
    proposed = confusions.propose(found.words)
    indices = [
        index
        for index, candidate in enumerate(found.candidates)
        if candidate.edit in proposed or not candidate.is_only_confusion
    ]
    edits = [found.candidates[index].edit for index in indices]
    spans = np.array([(edit.start, edit.end) for edit in edits], np.int64)
    rows = [confusions.describe(found.words, edit, proposed.get(edit, 0)) for edit in edits]
    added = np.array(rows, np.float64).reshape(-1, len(ConfusionFeatures._fields))
    features = np.hstack([found.features[indices], added])
    return Evidence(np.array(indices, np.int64), spans.reshape(-1, 2), features)


@dataclass(frozen=True, eq=False)
class CorrectionModel:
    """A log-linear model of which edits are right.

    Attributes:
        weights: One for each of FEATURE_NAMES.
        confusions: The mistakes of the recogniser that it was tuned for.
    """

    weights: Float64s
    confusions: Confusions = field(default_factory=Confusions)

    def choose(self, found: ClauseCandidates) -> list[tuple[Candidate, float]]:
        """Return the edits to make in a clause, in order, each with its probability."""
        indices, spans, features = gather_evidence(found, self.confusions)
        scores = features @ self.weights
        surpluses = scores - features @ arrange_weights(_MARGINS)
        if not (surpluses > 0).any():
            return []
        _, posteriors = compute_posteriors(spans, scores)
        return [
            (found.candidates[indices[chosen]], float(posteriors[chosen]))
            for chosen in sorted(select_edits(spans, surpluses))
        ]


class _StoredModel(BaseModel):
    """A model as JSON. Weights go by name, so that a later release can add features."""

    format: int
    weights: dict[str, FiniteFloat]
    confusions: list[Confusion] = []


def format_model(model: CorrectionModel) -> bytes:
    """Return a model as the bytes of a JSON file."""
    weights = dict(zip(FEATURE_NAMES, model.weights.round(4).tolist(), strict=True))
    stored = _StoredModel(format=FORMAT, weights=weights, confusions=list(model.confusions.listed))
    return stored.model_dump_json(indent=1).encode() + b"\n"


@cache
def load_default_model() -> CorrectionModel:
    """Return the shipped model, which is tuned for no one recogniser."""
    text = (files("lmforge.correction") / "weights.json").read_bytes()
    return CorrectionModel(arrange_weights(_StoredModel.model_validate_json(text).weights))


def arrange_weights(weights: Mapping[str, float]) -> Float64s:
    """Return named weights in the order of FEATURE_NAMES, with 0 for any that is not given."""
    return np.array([weights.get(name, 0.0) for name in FEATURE_NAMES])


def locate_tuned_model(build: BuildDir, recognizer: str) -> Path:
    """Return the path of a recogniser's model in a build. The name's case does not matter.

    Raises:
        UserError: The name is blank or too long.
    """
    name = quote(recognizer.strip().lower(), safe="")
    if not name or len(recognizer) > MAX_NAME_LENGTH or len(name) > _MAX_FILE_NAME_LENGTH:
        problem = f" must be a short name of up to {MAX_NAME_LENGTH} letters, such as sensevoice"
        raise UserError(option("recognizer") + problem)
    return build.file(f"{_FOLDER}/{name}.json")


def list_recognizers(build: BuildDir) -> list[str]:
    """Return the names of the recognisers that a build has been tuned for."""
    return sorted(unquote(path.stem) for path in build.file(_FOLDER).glob("*.json"))


def save_tuned_model(build: BuildDir, recognizer: str, model: CorrectionModel) -> None:
    """Keep a recogniser's model in a build, in the place of any earlier one of that name."""
    with atomic_write(locate_tuned_model(build, recognizer)) as file:
        file.write(format_model(model))


def load_tuned_model(build: BuildDir, recognizer: str) -> CorrectionModel:
    """Return the model that was tuned for a recogniser.

    Raises:
        UserError: The build has none of that name.
        ArtifactError: Its file is damaged, or from a later release.
    """
    path = locate_tuned_model(build, recognizer)
    if not path.exists():
        known = ", ".join(list_recognizers(build)) or "none"
        problem = f"{build.path} is not tuned for {recognizer!r} (it has {known})"
        raise UserError(problem + "; tune it, or drop " + option("recognizer"))
    try:
        stored = _StoredModel.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        problem = f"this is damaged ({error.errors()[0]['msg']}); tune again"
        raise ArtifactError(problem, path) from None
    if stored.format > FORMAT:
        raise ArtifactError("a later lmforge tuned this; upgrade, or tune again", path)
    defaults = dict(zip(FEATURE_NAMES, load_default_model().weights.tolist(), strict=True))
    weights = arrange_weights(defaults | stored.weights)
    return CorrectionModel(weights, Confusions(stored.confusions))
