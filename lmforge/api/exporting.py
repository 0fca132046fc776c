"""Export a build for another recogniser."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lmforge.core.errors import UserError, located
from lmforge.corpus.files import Location
from lmforge.corpus.output import replacing_folder
from lmforge.graph.exports import for_kaldi, kaldi_phones, write_kaldi, write_sherpa_onnx
from lmforge.graph.files import save_lines
from lmforge.graph.fst import EPSILON
from lmforge.graph.inventory import Coverage, coverage, in_phones
from lmforge.graph.recogniser import SPELLING_PENALTY
from lmforge.lexicon.phones import PhoneSet, phone_set
from lmforge.pipeline.folder import Build
from lmforge.pipeline.graphs import Inventory, graph_name, spelled_for
from lmforge.pipeline.scales import default_scales, read_scales
from lmforge.pipeline.tables import read_recogniser

# Each target, and the phone set that it gets if none is named.
TARGETS = {"kaldi": "initial-final", "sherpa-onnx": "syllable"}
_MISSING = "missing.txt"


@dataclass(frozen=True)
class Export:
    """What was written. The size is that of the search graph: Kaldi's LG, or HLG."""

    files: tuple[str, ...]
    states: int
    arcs: int
    coverage: Coverage
    lm_scale: float | None
    insertion_bonus: float | None
    notes: tuple[str, ...]


def export(
    build: Location,
    output: Location,
    target: str,
    *,
    tokens: Location | None = None,
    bpe_model: Location | None = None,
    phones: str | None = None,
    lm_scale: float | None = None,
    insertion_bonus: float | None = None,
    spelling_penalty: float | None = SPELLING_PENALTY,
    silence_probability: float = 0.5,
    min_coverage: float = 0.9,
) -> Export:
    """Write the folder that `target`, "kaldi" or "sherpa-onnx", loads.

    Words are spelled in the recogniser's own `tokens`, or pronounced in a set of `phones`. Given
    both, the tokens are that set's phones. The scale and the bonus default to the build's.
    Nothing is written if less than `min_coverage` of the running text can be spelled.
    """
    if target not in TARGETS:
        raise UserError(f"there is no export for {target!r}; use {' or '.join(TARGETS)}")
    if bpe_model and (phones or not tokens):
        raise UserError("--bpe-model goes with the same recogniser's --tokens, and not --phones")
    if target == "kaldi" and (lm_scale, insertion_bonus) != (None, None):
        raise UserError("Kaldi sets its scale and word penalty when it decodes; leave them out")
    _check_ranges(lm_scale, insertion_bonus, spelling_penalty, silence_probability, min_coverage)

    source = Build(build)
    recogniser = None
    if tokens:
        recogniser = replace(read_recogniser(tokens, bpe_model), spelling_penalty=spelling_penalty)
    if recogniser and recogniser.blank and target == "sherpa-onnx":
        problem = f"the blank has the id {recogniser.blank}, but sherpa-onnx's graph search needs 0"
        raise located(problem, str(tokens))
    inventory: Inventory = (
        recogniser
        if recogniser and not phones
        else phone_set(source.locale, phones or TARGETS[target])
    )
    if recogniser and isinstance(inventory, PhoneSet):
        listed = recogniser.tokens
        listed = (EPSILON, *kaldi_phones(listed)) if target == "kaldi" else listed
        spelled = in_phones(source.lexicon(), inventory, listed)
    else:
        spelled = spelled_for(source, inventory)
    if target == "kaldi":
        spelled = for_kaldi(spelled)
    covered = coverage(spelled.lexicon, _word_counts(source))
    if covered.overall < min_coverage:
        raise located(_poor(covered, bool(tokens and not phones)), str(tokens or build))

    notes = spelled.notes
    inputs = [path for path in (tokens, bpe_model) if path]
    with replacing_folder(Path(output), _MISSING, inputs) as folder:
        if target == "kaldi":
            tonal = inventory if isinstance(inventory, PhoneSet) else None
            groups = (tonal.tone_variants, tonal.tone_classes) if tonal else ((), ())
            graph = write_kaldi(folder, source.model(), spelled, *groups, silence_probability)
        else:
            tuned = read_scales(source, graph_name(inventory))
            if lm_scale is None and tuned == default_scales(graph_name(inventory)):
                notes += ("the scales are not tuned for these tokens; lmforge tune does that",)
            lm_scale = tuned.lm_scale if lm_scale is None else lm_scale
            insertion_bonus = tuned.insertion_bonus if insertion_bonus is None else insertion_bonus
            graph = write_sherpa_onnx(folder, source.model(), spelled, lm_scale, insertion_bonus)
        save_lines(folder / _MISSING, covered.missing)
        files = tuple(sorted(entry.name for entry in folder.iterdir()))
    size = graph.fst.num_states, graph.fst.num_arcs
    return Export(files, *size, covered, lm_scale, insertion_bonus, notes)


def _check_ranges(
    scale: float | None, bonus: float | None, penalty: float | None, silence: float, least: float
) -> None:
    rules = {
        "--lm-scale must be 0 or more": 0 <= (scale or 0) < math.inf,
        "--insertion-bonus must be a finite number": math.isfinite(bonus or 0),
        "--spelling-penalty must be 0 or more": 0 <= (penalty or 0) < math.inf,
        "--silence-probability must be from 0 to below 1": 0 <= silence < 1,
        "--min-coverage must be from 0 to 1, such as 0.9": 0 <= least <= 1,
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise UserError(broken[0])


def _word_counts(build: Build) -> Mapping[str, float]:
    counts = build.word_counts()
    return {word: counts.get(word, 0.0) for word in build.model().vocabulary.ordinary_words}


def _poor(covered: Coverage, may_be_phones: bool) -> str:
    remedy = "If the tokens are phones, name their set with --phones. " * may_be_phones
    return (
        f"only {covered} can be spelled; the commonest words that cannot are "
        f"{' '.join(covered.missing[:8])}. {remedy}To go on without them, lower --min-coverage"
    )
