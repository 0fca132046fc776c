"""The options that export targets take, and the result that they return."""

import math
from dataclasses import dataclass

from lmforge.core.errors import UserError, option
from lmforge.graph.tokens.inventory import Coverage, check_bpe_model
from lmforge.graph.tokens.token_table import SPELLING_PENALTY
from lmforge.io.files import Location

SILENCE_PROBABILITY = 0.5
MIN_COVERAGE = 0.9
MAX_LIMIT = 100_000
SCRIPTS = ("traditional", "simplified")


@dataclass(frozen=True)
class ExportOptions:
    """The options of an export, which `lmforge.api.export` describes.

    Raises:
        UserError: An option is out of range, or two do not go together.
    """

    tokens: Location | None = None
    bpe_model: Location | None = None
    phones: str | None = None
    lm_scale: float | None = None
    insertion_bonus: float | None = None
    spelling_penalty: float | None = SPELLING_PENALTY
    silence_probability: float = SILENCE_PROBABILITY
    min_coverage: float = MIN_COVERAGE
    limit: int | None = None
    script: str | None = None

    def __post_init__(self) -> None:
        check_bpe_model(self.phones, self.tokens, self.bpe_model)
        rules = {
            "lm_scale": (0 <= (self.lm_scale or 0) < math.inf, "0 or more"),
            "insertion_bonus": (math.isfinite(self.insertion_bonus or 0), "a finite number"),
            "spelling_penalty": (0 <= (self.spelling_penalty or 0) < math.inf, "0 or more"),
            "silence_probability": (0 <= self.silence_probability < 1, "from 0 to below 1"),
            "min_coverage": (0 <= self.min_coverage <= 1, "from 0 to 1, such as 0.9"),
            "limit": (self.limit is None or 0 < self.limit <= MAX_LIMIT, f"1 to {MAX_LIMIT:,}"),
            "script": (self.script in (None, *SCRIPTS), " or ".join(SCRIPTS)),
        }
        for name, (is_valid, valid_range) in rules.items():
            if not is_valid:
                raise UserError(option(name) + f" must be {valid_range}")


@dataclass(frozen=True)
class ExportResult:
    """A summary of what an export wrote. A field that means nothing for its target is None.

    Attributes:
        summary: The size of what was written, as a phrase.
        missing: The words or names that had to be left out, commonest first.
        notes: Remarks for the user.
        files: The names in the output folder.
        states: The number of states in the main transducer, such as Kaldi's LG, or HLG.
        arcs: The number of its arcs.
        coverage: How much of the running text the lexicon can spell.
        lm_scale: The scale that is baked into the graph.
        insertion_bonus: The bonus for each word that is baked into the graph.
    """

    summary: str
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    states: int | None = None
    arcs: int | None = None
    coverage: Coverage | None = None
    lm_scale: float | None = None
    insertion_bonus: float | None = None
