"""What the speech experiments share: build a system, decode with it, and format its error rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate import decode_clips, normalize_references, pair_utterances
from lmforge.asr.recognizer import open_decoder
from lmforge.asr.tune import tune
from lmforge.builds.folder import BuildDir
from lmforge.decode.decoder import Decoder
from lmforge.decode.scales import Scales
from lmforge.lexicon.phones import get_phone_set
from lmforge.metrics.error_rate import Metrics, compute_error_metrics, compute_paired_difference
from lmforge.metrics.transcripts import get_term_marker
from lmforge.pipeline.runner import Pipeline
from lmforge.workflows.build import build as write_build
from tools.doc_tables import ROOT, update_doc_table

OUT, ACOUSTIC = ROOT / "build/speech", ROOT / "build/acoustic"
VOICE, MIXED = "Common Voice", "code-mixed"
ERRORS, CHANGE = "errors % (95% interval)", "change from the first row"


@dataclass(frozen=True)
class Outcome:
    """One system on one test set."""

    refs: list[str]
    hyps: list[str]
    figures: Metrics

    @property
    def rate(self) -> str:
        return format_with_interval(self.figures["error_rate"], self.figures["interval"])

    def part(self, name: str) -> str:
        return format_with_interval(
            *(self.figures["parts"][name][k] for k in ("error_rate", "interval"))
        )

    def against(self, baseline: "Outcome") -> str:
        if baseline is self:
            return ""
        paired = compute_paired_difference(self.refs, baseline.hyps, self.hyps)
        low, high = paired["interval"]
        verdict = ", not separated" if low <= 0 <= high else ""
        return f"{paired['difference']:+.1f} ({low:+.1f} to {high:+.1f}){verdict}"


def format_with_interval(rate: float, ends: Sequence[float]) -> str:
    return f"{rate:.1f} ({ends[0]:.1f} to {ends[1]:.1f})"


def score_system(build: BuildDir, refs: list[str], hyps: list[str]) -> Outcome:
    return Outcome(
        refs, hyps, compute_error_metrics(refs, [[h] for h in hyps], get_term_marker(build.locale))
    )


def evaluate_system(
    build: BuildDir, eval_sets: EvalSets, decoder: Decoder | None = None
) -> dict[str, Outcome]:
    """Each test set, with scales that are tuned on the dev clips for this very system."""
    column_map, own = eval_sets.column_map, build.report()["speech"]
    is_builds_own = eval_sets.settings.acoustic == build.manifest["recipe"]["evaluate"]["acoustic"]
    if decoder is None and is_builds_own:
        decoder, scales = open_decoder(build, column_map.inventory), Scales(**own["scales"])
    else:
        decoder = decoder or open_decoder(build, column_map.inventory)
        scales = tune(decoder, pair_utterances(build, column_map, eval_sets.dev), Scales())
    outcomes = {}
    for name, sounds in eval_sets.tests.items():
        hyps = [each.ranked[0] for each in decode_clips(decoder, scales, column_map, sounds)]
        outcomes[name] = score_system(build, normalize_references(build, sounds), hyps)
    return outcomes


def build_recipe(pipeline: Pipeline, eval_sets: EvalSets, name: str) -> BuildDir:
    """Build the recipe. Builds that share `eval_sets` run the acoustic model only once."""
    write_build(pipeline, eval_sets, OUT / name)
    return BuildDir(OUT / name)


def with_acoustic_model(eval_sets: EvalSets, acoustic: str, *tests: str) -> EvalSets:
    """The same clips, through another acoustic model."""
    settings = eval_sets.settings
    speech = {name: settings.speech[name] for name in tests}
    changes = {"acoustic": str(ACOUSTIC / acoustic), "speech": speech}
    return replace(eval_sets, settings=settings.model_copy(update=changes))


def compare_phone_sets(
    table: str, pipeline: Pipeline, eval_sets: EvalSets, build: BuildDir, heads: dict[str, str]
) -> None:
    rows, first = [], None
    for phones, head in heads.items():
        is_own = str(ACOUSTIC / head) == pipeline.recipe.evaluate.acoustic
        found = evaluate_system(
            build, eval_sets if is_own else with_acoustic_model(eval_sets, head, VOICE)
        )[VOICE]
        first = first or found
        units = len(get_phone_set(build.locale, phones).units)
        rows.append([f"`{phones}`", f"{units:,}", found.rate, found.against(first)])
    update_doc_table(table, ["phone set", "units", ERRORS, CHANGE], rows)
