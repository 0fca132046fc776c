"""A build's own stats, on real Cantonese text with a first pass that is pruned hard."""

import random
import re

import pycantonese
import pytest

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate_build import evaluate_text, tune_build
from lmforge.asr.utterances import sample_texts
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import write_scales
from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.recipe import Evaluation
from tests.asr.building import built

RECIPE = (
    '[sources.talk]\npath = "train.txt"\npublic = true\n'
    '[model]\nsize = 36000\n[rescoring]\nsize = "unpruned"\n'
)


@pytest.fixture(scope="module")
def stats(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talk")
    said = ("".join(words) for words in pycantonese.hkcancor().words(by_utterance=True))
    clauses = sorted(
        {
            c
            for text in said
            for c in re.findall(f"[{HAN}]{{4,}}", canonicalize_variants(text, YUE_HK))
        }
    )
    random.Random(0).shuffle(clauses)
    dev, test, train = clauses[:60], clauses[60:260], clauses[260:]
    (folder / "train.txt").write_text("\n".join(train), encoding="utf-8")
    build = BuildDir(built(folder, RECIPE))
    for key, tuned in tune_build(build, dev, EvalSets(Evaluation(), YUE_HK)).items():
        write_scales(build, key, tuned.scales)
    stored = (build.path / "scales.json").stat().st_mtime_ns
    results = evaluate_text(build, {"talk": test, "empty": []}, test)
    assert (build.path / "scales.json").stat().st_mtime_ns == stored
    assert list(results) == ["talk"]
    return {kind: result.stats for kind, result in results["talk"].items()}


@pytest.mark.parametrize("kind", ["typed", "simulated"])
def test_rescoring_beats_the_first_pass(stats, kind):
    found = stats[kind]
    assert found.oracle_error_rate < found.error_rate < found.first_pass_error_rate
    assert found.simulated == (kind == "simulated")


def test_the_model_beats_its_unigrams_and_noise_costs_errors_and_searches(stats):
    typed, simulated = stats["typed"], stats["simulated"]
    assert typed.error_rate < min(typed.unigram_error_rate, simulated.error_rate)
    assert typed.webscore.at["1"] >= simulated.webscore.at["1"] > 50


def test_a_sample_does_not_depend_on_the_order_of_the_texts():
    texts = [f"query {n % 40}" for n in range(100)]
    assert sample_texts(texts, 30) == sample_texts(["", *reversed(texts)], 30)
    assert len(sample_texts(texts, 30)) == 30
    assert sorted(sample_texts(texts, 1000)) == sorted(texts)
