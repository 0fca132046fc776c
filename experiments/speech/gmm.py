"""GMM-HMMs, as in the papers: each stage's effect, pitch, phone sets, and English phones."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from experiments.speech.headline import prepare_cantonese
from experiments.speech.mandarin import read_mandarin_recipe
from experiments.speech.systems import (
    ACOUSTIC,
    CHANGE,
    ERRORS,
    VOICE,
    Outcome,
    build_without_speech,
    evaluate_system,
    with_settings,
    write_manifest,
    write_sharing_table,
)
from lmforge import api
from lmforge.asr.eval_sets import EvalSets
from lmforge.audio.manifest import read_manifest
from lmforge.builds.folder import BuildDir
from lmforge.cli.console import step
from lmforge.engine.cache import StageCache
from lmforge.pipeline.runner import Pipeline
from tools.doc_tables import update_doc_table

# Each step that train-gmm adds in turn, and its row.
STAGES = {
    "triphones": "triphones",
    "lda": "LDA",
    "stc": "STC",
    "vtln": "VTLN",
    "mmi": "boosted MMI",
}
UP_TO_STC = {"vtln": False, "mmi": False}
# Of the Mandarin clips, one in so many is used.
DEV_STEP = 6
TEST_STEP = 4


def run_gmm_mandarin(stages: StageCache, data: Path) -> None:
    """Write the tables of the stages, of the last on all the test clips, and of the variants."""
    corpus = data / "speech/cmn_common_voice"
    recipe = read_mandarin_recipe(data)
    whole = EvalSets.from_recipe(recipe)
    build = build_without_speech(Pipeline(stages, recipe, whole.transcripts), "gmm-mandarin")
    dev = write_manifest("gmm-dev", read_manifest(f"{corpus}/dev.tsv")[::DEV_STEP])
    test = write_manifest("gmm-test", read_manifest(f"{corpus}/test.tsv")[::TEST_STEP])
    whole = with_settings(whole, speech_dev=[str(dev)])
    subset = with_settings(whole, speech={VOICE: [str(test)]})
    measure = partial(_train_and_test, [corpus / "train.tsv"], build)

    steps = dict.fromkeys(STAGES, False)
    outcomes = {"monophones": measure(subset, "cmn-monophones", steps)[VOICE]}
    for option, row in list(STAGES.items())[:-1]:
        steps[option] = True
        outcomes[row] = measure(subset, f"cmn-{option}", steps)[VOICE]
    everything = measure(whole, "cmn", {})[VOICE]
    outcomes[STAGES["mmi"]] = everything.take(slice(None, None, TEST_STEP), build)
    above = [outcomes["monophones"], *outcomes.values()]
    rows = [
        [name, each.rate, each.against(before)]
        for (name, each), before in zip(outcomes.items(), above, strict=False)
    ]
    rows.append([f"the same, on all {len(everything.refs)} clips", everything.rate, ""])
    update_doc_table("gmm-stages", ["stage", ERRORS, "change from the row above"], rows)

    first = outcomes["STC"]
    variants = {
        "`main-vowel`, with pitch": first,
        "without pitch": measure(subset, "cmn-no-pitch", UP_TO_STC | {"pitch": False})[VOICE],
        "`initial-final`": measure(subset, "cmn-initial-final", UP_TO_STC, "initial-final")[VOICE],
    }
    rows = [[name, each.rate, each.against(first)] for name, each in variants.items()]
    update_doc_table("gmm-variants", ["model", ERRORS, CHANGE], rows)


def run_gmm_cantonese(stages: StageCache, data: Path) -> None:
    """Write the table of partial against full sharing of English phones."""
    pipeline, eval_sets = prepare_cantonese(stages, data)
    build = build_without_speech(pipeline, "gmm-cantonese")
    train = [data / f"speech/{name}/train.tsv" for name in ("yue_stories", "yue_english_mixed")]
    measure = partial(_train_and_test, train, build, eval_sets)
    write_sharing_table(
        "gmm-sharing",
        measure("yue-partial", UP_TO_STC),
        measure("yue-full", UP_TO_STC, "main-vowel+full"),
    )


def _train_and_test(
    manifests: Sequence[Path],
    build: BuildDir,
    eval_sets: EvalSets,
    name: str,
    steps: Mapping[str, bool],
    phones: str = "main-vowel",
) -> dict[str, Outcome]:
    """Return each test set's outcome with a new model. Models share their finished steps."""
    model = ACOUSTIC / f"gmm-{name}"
    locale = build.locale.name
    print(api.train_gmm(manifests, model, locale=locale, phones=phones, progress=step, **steps))
    with step(f"Tuning and testing {name}"):
        outcomes = evaluate_system(build, with_settings(eval_sets, acoustic=str(model)))
    print(name, {test: each.stats for test, each in outcomes.items()}, flush=True)
    return outcomes
