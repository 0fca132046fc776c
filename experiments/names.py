"""How often listed names come out wrong from perfect syllables, and what listing them costs.

Usage: python -m experiments.names DATA

The log is the Hong Kong trends. The carrier queries are not those of the build's own check.
"""

import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.text_input import to_syllables
from lmforge.builds.folder import BuildDir
from lmforge.cli.console import step
from lmforge.engine.cache import StageCache
from lmforge.engine.session import open_stage_cache
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.model import NgramModel
from lmforge.pipeline.lm import UnitModel
from lmforge.pipeline.prune import collect_model
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from lmforge.workflows.build import build
from tools.doc_tables import read_nonempty_lines, update_doc_table, write_lines

CARRIERS = ("點去{}最快", "{}附近有咩食", "今日{}天氣", "搭巴士到{}")
MAX_DECODED = 1000  # names of each list
NUM_SHOPS = 200
RARE_CHARACTERS = "嶠靄鎧澄燊綺瀅翹璟楓曦縈顥霈熹焯穎琛嵐鏗蕎皓晞昕鋒韜菁懿"


def make_shops() -> list[str]:
    """Return made-up names of restaurants, each with two rare characters."""
    rng = random.Random(0)
    kinds = ("燒肉", "茶餐廳", "冰室")
    return ["".join(rng.sample(RARE_CHARACTERS, 2)) + rng.choice(kinds) for _ in range(NUM_SHOPS)]


def measure_errors(built: BuildDir, recognizer: Recognizer) -> list[str]:
    """Return the percentage of names that are wrong alone, and in a carrier query.

    A listed name with the same syllables counts as right, since nothing tells the two apart.
    """
    names = [name.spoken for name in built.names()]
    homophones = defaultdict(list)
    for name in names:
        homophones[to_syllables(name, built.locale)].append(name)

    def is_wrong(name: str, carrier: str) -> bool:
        best = recognizer.decode_syllables(to_syllables(carrier.format(name), built.locale))
        accepted = homophones[to_syllables(name, built.locale)]
        return not (best and any(each in best[0].text for each in accepted))

    sample = random.Random(0).sample(names, min(len(names), MAX_DECODED))
    alone = [is_wrong(name, "{}") for name in sample]
    inside = [is_wrong(name, CARRIERS[n % len(CARRIERS)]) for n, name in enumerate(sample)]
    return [f"{100 * sum(wrong) / len(wrong):.1f}" for wrong in (alone, inside)]


def make_pipeline(
    stages: StageCache, data: Path, names: Path | None, interpolation: str = "bayesian"
) -> Pipeline:
    """Return the pipeline for the log and, if they are given, the names."""
    sources = {"log": {"path": "hk_trends_train.tsv", "column": 1}}
    if names:
        sources["names"] = {"names": str(names)}
    table = {"sources": sources, "model": {"interpolation": interpolation}}
    recipe = parse_recipe(table | {"evaluate": {"decode": 0}}, "names", data / "queries")
    return Pipeline(stages, recipe, transcripts=())


def collect_mixture(model: UnitModel) -> NgramModel:
    """Return the model as `prune` does, but without adding the names with open ends."""
    return model.share_among_unseen(collect_model(model.stages, "the mixture", model.mixture, None))


def list_systems(
    pipeline: Pipeline, linear: Pipeline, built: BuildDir
) -> Iterator[tuple[str, NgramModel, Recognizer]]:
    """Yield the label, first-pass model and recogniser of each step towards the build."""
    recognizer = Recognizer.load(built)
    steps = (
        ("linear interpolation", linear, collect_mixture),
        ("Bayesian interpolation", pipeline, collect_mixture),
        ("and open ends", pipeline, lambda model: model.prune(None)),
    )
    for label, source, collect in steps:
        model = collect(source.first_pass)
        rescorers = [
            replace(rescorer, model=collect(source.model(rescorer.name)))
            for rescorer in built.rescorers()
        ]
        decoder = recognizer.decoder.with_model(model, rescorers)
        yield label, model, replace(recognizer, decoder=decoder)
    yield "and the check, as built", built.model(), recognizer


def compute_perplexity(pipeline: Pipeline, model: NgramModel, test: Sequence[str]) -> float:
    """Return the model's perplexity on raw queries, with unknown words scored as <unk>."""
    spoken = pipeline.corpus.normalizer.spoken_each(test)
    text = pipeline.first_pass.encoder.sentences(each for each in spoken if isinstance(each, str))
    return measure_perplexity(model, text).perplexity_with_oovs


def main(data: Path) -> None:
    test = read_nonempty_lines(data / "queries/hk_trends_test.txt")
    rows = []
    with tempfile.TemporaryDirectory() as scratch, open_stage_cache(progress=step) as stages:
        shops = Path(scratch, "shops.txt")
        write_lines(shops, make_shops())
        plain = make_pipeline(stages, data, None)
        baseline = compute_perplexity(plain, plain.first_pass.prune(None), test)
        for kind, names in (("made-up shops", shops), ("places, in two languages", data / "names")):
            pipeline = make_pipeline(stages, data, names)
            build(pipeline, EvalSets.from_recipe(pipeline.recipe), Path(scratch, "build"))
            built = BuildDir(Path(scratch, "build"))
            linear = make_pipeline(stages, data, names, "linear")
            for label, model, recognizer in list_systems(pipeline, linear, built):
                ratio = compute_perplexity(pipeline, model, test) / baseline
                errors = measure_errors(built, recognizer)
                rows.append([f"{len(built.names()):,} {kind}", label, *errors, f"{ratio:.3f}"])
    headings = ["list", "model", "wrong alone, %", "in a query, %", "perplexity, times the log's"]
    update_doc_table("names", headings, rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
