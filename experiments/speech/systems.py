"""What the speech experiments share: build a system, decode with it, and format its error rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lmforge.asr.eval_sets import Material
from lmforge.asr.evaluate import recognised, references, utterances
from lmforge.asr.recognizer import open_decoder
from lmforge.asr.tune import tune
from lmforge.builds.folder import Build
from lmforge.decode.decoder import Decoder
from lmforge.decode.scales import Scales
from lmforge.lexicon.phones import phone_set
from lmforge.metrics.error_rate import Figures, error_figures, paired_difference
from lmforge.metrics.transcripts import terms_of
from lmforge.pipeline.runner import Steps
from lmforge.workflows.build import build as write_build
from tools.doc_tables import ROOT, record

OUT, ACOUSTIC = ROOT / "build/speech", ROOT / "build/acoustic"
VOICE, MIXED = "Common Voice", "code-mixed"
ERRORS, CHANGE = "errors % (95% interval)", "change from the first row"


@dataclass(frozen=True)
class Outcome:
    """One system on one test set."""

    said: list[str]
    heard: list[str]
    figures: Figures

    @property
    def rate(self) -> str:
        return with_interval(self.figures["error_rate"], self.figures["interval"])

    def part(self, name: str) -> str:
        return with_interval(*(self.figures["parts"][name][k] for k in ("error_rate", "interval")))

    def against(self, baseline: "Outcome") -> str:
        if baseline is self:
            return ""
        paired = paired_difference(self.said, baseline.heard, self.heard)
        low, high = paired["interval"]
        verdict = ", not separated" if low <= 0 <= high else ""
        return f"{paired['difference']:+.1f} ({low:+.1f} to {high:+.1f}){verdict}"


def with_interval(rate: float, ends: Sequence[float]) -> str:
    return f"{rate:.1f} ({ends[0]:.1f} to {ends[1]:.1f})"


def outcome(build: Build, said: list[str], heard: list[str]) -> Outcome:
    return Outcome(said, heard, error_figures(said, [[h] for h in heard], terms_of(build.locale)))


def listen(build: Build, material: Material, decoder: Decoder | None = None) -> dict[str, Outcome]:
    """Each test set, with scales that are tuned on the dev clips for this very system."""
    layout, own = material.layout, build.report()["speech"]
    is_builds_own = material.settings.acoustic == build.manifest["recipe"]["evaluate"]["acoustic"]
    if decoder is None and is_builds_own:
        decoder, scales = open_decoder(build, layout.inventory), Scales(**own["scales"])
    else:
        decoder = decoder or open_decoder(build, layout.inventory)
        scales = tune(decoder, utterances(build, layout, material.dev), Scales())
    outcomes = {}
    for name, sounds in material.tests.items():
        heard = [each.ranked[0] for each in recognised(decoder, scales, layout, sounds)]
        outcomes[name] = outcome(build, references(build, sounds), heard)
    return outcomes


def built(steps: Steps, material: Material, name: str) -> Build:
    """Build the recipe. Builds that share `material` run the acoustic model only once."""
    write_build(steps, material, OUT / name)
    return Build(OUT / name)


def through(material: Material, acoustic: str, *tests: str) -> Material:
    """The same clips, through another acoustic model."""
    settings = material.settings
    speech = {name: settings.speech[name] for name in tests}
    changes = {"acoustic": str(ACOUSTIC / acoustic), "speech": speech}
    return replace(material, settings=settings.model_copy(update=changes))


def phone_sets(
    table: str, steps: Steps, material: Material, build: Build, heads: dict[str, str]
) -> None:
    rows, first = [], None
    for phones, head in heads.items():
        is_own = str(ACOUSTIC / head) == steps.recipe.evaluate.acoustic
        found = listen(build, material if is_own else through(material, head, VOICE))[VOICE]
        first = first or found
        units = len(phone_set(build.locale, phones).units)
        rows.append([f"`{phones}`", f"{units:,}", found.rate, found.against(first)])
    record(table, ["phone set", "units", ERRORS, CHANGE], rows)
