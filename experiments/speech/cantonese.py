"""Cantonese: error rates by language model, model size, phone set and acoustic training."""

import json
from pathlib import Path

from experiments.speech.headline import prepare_cantonese
from experiments.speech.systems import (
    ACOUSTIC,
    CHANGE,
    ERRORS,
    MIXED,
    VOICE,
    Outcome,
    build_recipe,
    compare_phone_sets,
    evaluate_system,
    with_acoustic_model,
    write_sharing_table,
)
from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.loading import make_unigram_decoder, open_decoder
from lmforge.builds.folder import BuildDir
from lmforge.engine.cache import StageCache
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from tools.doc_tables import update_doc_table

SIZES = (150_000, 300_000, 1_000_000)


def run_cantonese(stages: StageCache, data: Path) -> None:
    """Write the tables that compare Cantonese systems. They all start from yue-partial."""
    pipeline, eval_sets = prepare_cantonese(stages, data)
    eval_sets = with_acoustic_model(eval_sets, "yue-partial", VOICE, MIXED)
    build = build_recipe(pipeline, eval_sets, "comparisons")
    partial = evaluate_system(build, eval_sets)
    full = evaluate_system(build, with_acoustic_model(eval_sets, "yue-full", VOICE, MIXED))
    write_sharing_table("speech-sharing", partial, full)
    compare_language_models(pipeline, eval_sets, build, partial[VOICE])
    compare_sizes(pipeline, eval_sets, build)
    compare_registers(pipeline, eval_sets, data)
    heads = {"separate-tone": "yue-brief", "initial-final": "yue-initial-final"}
    compare_phone_sets(
        "speech-cantonese-phones",
        pipeline,
        eval_sets,
        build,
        heads | {"main-vowel": "yue-main-vowel"},
    )
    compare_training_choices()


def compare_language_models(
    pipeline: Pipeline, eval_sets: EvalSets, build: BuildDir, rescored: Outcome
) -> None:
    """Write the table of error rates with no model, with unigrams and with the whole model."""
    whole = open_decoder(build, eval_sets.column_map.inventory, ())
    systems = {
        "none: every character and word equally likely": make_unigram_decoder(
            whole, build.model(), flat=True
        ),
        "its unigrams": make_unigram_decoder(whole, build.model()),
    }
    found = {
        name: evaluate_system(build, eval_sets, decoder)[VOICE] for name, decoder in systems.items()
    }
    found["character 4-gram, rescored with words"] = rescored
    first = next(iter(found.values()))
    rows = ([name, each.rate, each.against(first)] for name, each in found.items())
    update_doc_table("speech-no-model", ["language model", ERRORS, CHANGE], rows)


def compare_sizes(pipeline: Pipeline, eval_sets: EvalSets, whole: BuildDir) -> None:
    """Write the table of perplexity and error rate by the first-pass model's size."""
    rows = []
    first = None
    for size in (*SIZES, pipeline.recipe.model.size):
        build = build_recipe(
            pipeline.with_first_pass(pipeline.recipe.model.model_copy(update={"size": size})),
            eval_sets,
            "sized",
        )
        found = evaluate_system(build, eval_sets)[VOICE]
        first = first or found
        perplexity = measure_perplexity(
            build.model(), whole.processor.units.sentences(found.refs)
        ).perplexity
        rows.append([f"{size:,}", f"{perplexity:.0f}", found.rate, found.against(first)])
    update_doc_table("speech-size", ["n-grams", "perplexity", ERRORS, CHANGE], rows)


def compare_registers(pipeline: Pipeline, eval_sets: EvalSets, data: Path) -> None:
    """Write the table of error rates with standard, formal and colloquial training text."""
    hansard = {"path": str(data / "text/zh_legco.txt.gz"), "prose": True}
    formal = {"hansard": hansard | {"translate": True}}
    models = {
        "Standard Chinese": {"hansard": hansard},
        "formal Cantonese": formal,
        "colloquial": formal | {"forum": hansard | {"path": str(data / "text/yue_lihkg.txt.gz")}},
    }
    rows = []
    before = None
    for name, sources in models.items():
        changes = {"sources": sources, "model": {"order": 3}, "rescoring": {"units": []}}
        recipe = parse_recipe(pipeline.recipe.model_dump() | changes, name)
        build = build_recipe(
            Pipeline(pipeline.stages, recipe, pipeline.transcripts), eval_sets, "three-models"
        )
        found = evaluate_system(build, eval_sets)[VOICE]
        parts = map(found.part, ("cantonese_terms", "other_characters"))
        rows.append([name, found.rate, *parts, found.against(before or found)])
        before = found
    headers = ["model", ERRORS, "in Cantonese terms", "in other characters"]
    update_doc_table("speech-three-models", [*headers, "change from the row above"], rows)


def compare_training_choices() -> None:
    """Write the table of the acoustic model's dev errors with each training option."""
    choices = {
        "yue-partial": "20 epochs",
        "yue-brief": "6 epochs",
        "yue-no-pitch": "6 epochs, without pitch",
        "yue-no-syllables": "6 epochs, without the isolated syllables",
        "yue-no-perturbation": "6 epochs, without those or perturbation",
    }
    rows = []
    for name, choice in choices.items():
        training = json.loads((ACOUSTIC / name / "acoustic.json").read_bytes())["training"]
        rows.append([choice, f"{min(training['dev_error_rates']):.1f}"])
    update_doc_table("speech-training", ["training", "dev units wrong, %"], rows)
