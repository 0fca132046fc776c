"""What the speech experiments share: build a system, decode with it, and format its error rates."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from lmforge.acoustic.inference import ClipFrames
from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate import evaluate
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.tune import tune
from lmforge.asr.utterances import UtteranceSet, make_speech_set
from lmforge.audio.manifest import Clip
from lmforge.builds.folder import BuildDir
from lmforge.decode.ctc import CtcDecoder
from lmforge.lexicon.phones import get_phone_set
from lmforge.metrics.error_rate import compute_error_metrics, compute_paired_difference
from lmforge.metrics.stats import EditStats, ErrorStats
from lmforge.metrics.transcripts import get_term_marker
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from lmforge.workflows.build import build as write_build
from tools.doc_tables import ROOT, update_doc_table, write_lines

OUT = ROOT / "build/speech"
ACOUSTIC = ROOT / "build/acoustic"
VOICE = "Common Voice"
MIXED = "code-mixed"
ERRORS = "errors % (95% interval)"
CHANGE = "change from the first row"


@dataclass(frozen=True)
class Outcome:
    """One system on one test set."""

    refs: list[str]
    hyps: list[str]
    stats: ErrorStats

    @property
    def rate(self) -> str:
        """The error rate and its interval."""
        return format_with_interval(self.stats)

    def part(self, name: str) -> str:
        """Return the error rate on one kind of token, and its interval."""
        return format_with_interval(self.stats.parts[name])

    def take(self, clips: slice, build: BuildDir) -> "Outcome":
        """Return the outcome on some of the clips."""
        return score_system(build, self.refs[clips], self.hyps[clips])

    def against(self, baseline: "Outcome") -> str:
        """Return the paired difference from another system, and its interval."""
        if baseline is self:
            return ""
        paired = compute_paired_difference(self.refs, baseline.hyps, self.hyps)
        low, high = paired.interval or (math.nan, math.nan)
        verdict = ", not separated" if low <= 0 <= high else ""
        return f"{paired.difference:+.1f} ({low:+.1f} to {high:+.1f}){verdict}"


def format_with_interval(stats: EditStats) -> str:
    """Return an error rate with its interval, as a table's cell."""
    low, high = stats.interval or (math.nan, math.nan)
    return f"{stats.error_rate:.1f} ({low:.1f} to {high:.1f})"


def score_system(build: BuildDir, refs: list[str], hyps: list[str]) -> Outcome:
    """Return the outcome of hypotheses that come from outside the decoder."""
    stats = compute_error_metrics(refs, [[hyp] for hyp in hyps], get_term_marker(build.locale))
    return Outcome(refs, hyps, stats)


def evaluate_system(
    build: BuildDir, eval_sets: EvalSets, decoder: CtcDecoder | None = None
) -> dict[str, Outcome]:
    """Return each test set's outcome, with scales that are tuned for this very system."""
    recognizer = Recognizer.load(build, acoustic=eval_sets.acoustic)
    if decoder:
        recognizer = replace(recognizer, decoder=decoder)

    def make_set(clips: list[ClipFrames]) -> UtteranceSet:
        return make_speech_set(clips, recognizer)

    recognizer = tune(recognizer, make_set(eval_sets.dev))
    tests = {name: make_set(clips) for name, clips in eval_sets.tests.items()}
    return {
        name: Outcome(result.references, result.hypotheses, result.stats)
        for name, result in evaluate(recognizer, tests).items()
    }


def write_manifest(name: str, clips: Iterable[Clip]) -> Path:
    """Write a manifest of whole files, and return its path."""
    path = OUT / f"{name}.tsv"
    write_lines(path, ["path\ttext", *(f"{clip.path}\t{clip.text}" for clip in clips)])
    return path


def build_recipe(pipeline: Pipeline, eval_sets: EvalSets, name: str) -> BuildDir:
    """Build the recipe. Builds that share `eval_sets` run the acoustic model only once."""
    write_build(pipeline, eval_sets, OUT / name)
    return BuildDir(OUT / name)


def build_without_speech(pipeline: Pipeline, name: str) -> BuildDir:
    """Build the recipe, and run no acoustic model. Its transcripts stay out of the text."""
    table = pipeline.recipe.model_dump()
    table["evaluate"] |= {"acoustic": None, "speech_dev": [], "speech": {}}
    recipe = parse_recipe(table, name)
    silent = Pipeline(pipeline.stages, recipe, pipeline.transcripts)
    return build_recipe(silent, EvalSets.from_recipe(recipe), name)


def write_sharing_table(table: str, partial: dict[str, Outcome], full: dict[str, Outcome]) -> None:
    """Write a table of the two ways to share English phones, given each one's outcomes."""
    update_doc_table(
        table,
        ["sharing", ERRORS, "Chinese", "English", CHANGE, "on Common Voice"],
        (
            [
                *(name, each[MIXED].rate, each[MIXED].part("chinese"), each[MIXED].part("english")),
                *(each[MIXED].against(partial[MIXED]), each[VOICE].rate),
            ]
            for name, each in (("partial", partial), ("full", full))
        ),
    )


def with_settings(eval_sets: EvalSets, **changes: object) -> EvalSets:
    """Return the sets with other values for some keys of `[evaluate]`."""
    return replace(eval_sets, settings=eval_sets.settings.model_copy(update=changes))


def with_acoustic_model(eval_sets: EvalSets, acoustic: str, *tests: str) -> EvalSets:
    """Return the dev clips and some test sets, to be run through another acoustic model."""
    speech = {name: eval_sets.settings.speech[name] for name in tests}
    return with_settings(eval_sets, acoustic=str(ACOUSTIC / acoustic), speech=speech)


def compare_phone_sets(
    table: str, pipeline: Pipeline, eval_sets: EvalSets, build: BuildDir, heads: dict[str, str]
) -> None:
    """Write a table of the error rate with each phone set. `heads` names each one's model."""
    rows = []
    first = None
    for phones, head in heads.items():
        is_own = str(ACOUSTIC / head) == pipeline.recipe.evaluate.acoustic
        sets = eval_sets if is_own else with_acoustic_model(eval_sets, head, VOICE)
        found = evaluate_system(build, sets)[VOICE]
        first = first or found
        units = len(get_phone_set(build.locale, phones).units)
        rows.append([f"`{phones}`", f"{units:,}", found.rate, found.against(first)])
    update_doc_table(table, ["phone set", "units", ERRORS, CHANGE], rows)
