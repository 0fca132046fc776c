"""A build's own figures, on real Cantonese text with a first pass that is pruned hard."""

import random
import re

import pycantonese
import pytest

from lmforge.asr.evaluate import evaluate_recognition, sample_texts
from lmforge.builds.folder import BuildDir
from lmforge.core.han import HAN
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from tests.asr.building import built

RECIPE = (
    '[sources.talk]\npath = "train.txt"\npublic = true\n'
    '[model]\nsize = 36000\n[rescoring]\nsize = "unpruned"\n'
)


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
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
    tests = {"talk": test, "empty": []}
    return evaluate_recognition(build, dev, tests, test, limit=1000)["tests"]


@pytest.mark.parametrize("kind", ["typed", "simulated"])
def test_rescoring_beats_the_first_pass(figures, kind):
    found = figures["talk"][kind]
    assert found["oracle_error_rate"] < found["error_rate"] < found["first_pass_error_rate"]
    assert found["simulated"] == (kind == "simulated")


def test_the_model_beats_its_unigrams_and_noise_costs_errors_and_searches(figures):
    typed, simulated = figures["talk"]["typed"], figures["talk"]["simulated"]
    assert typed["error_rate"] < min(typed["unigram_error_rate"], simulated["error_rate"])
    assert typed["webscore"]["at"]["1"] >= simulated["webscore"]["at"]["1"] > 50
    assert list(figures) == ["talk"]


def test_a_sample_does_not_depend_on_the_order_of_the_texts():
    texts = [f"query {n % 40}" for n in range(100)]
    assert sample_texts(texts, 30) == sample_texts(["", *reversed(texts)], 30)
    assert len(sample_texts(texts, 30)) == 30
    assert sorted(sample_texts(texts, 1000)) == sorted(texts)
