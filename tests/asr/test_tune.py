import numpy as np
import pytest

from lmforge.asr.tune import fit_scales
from lmforge.asr.utterances import Utterance, UtteranceSet
from lmforge.decode.ctc import CtcDecoder
from lmforge.decode.emissions import make_emissions
from lmforge.decode.scales import Scales
from lmforge.graph.lg import make_search_graph
from tests.graph.cases import lexicon_of, unigram_model

TOKENS = ("<blk>", "a", "b")
PRIORS = np.array([0.85, 0.15])


@pytest.fixture(scope="module")
def decoder():
    model = unigram_model(dict(zip("甲乙", np.log10(PRIORS), strict=True)))
    return CtcDecoder(make_search_graph(model, lexicon_of("甲 a", "乙 b"), TOKENS))


def utterances(seed, overconfidence):
    """One word each, with log-likelihoods that are the true ones times `overconfidence`."""
    rng = np.random.default_rng(seed)
    made = []
    for said in rng.choice(2, 1500, p=PRIORS):
        evidence = rng.normal(said, 0.8)
        logits = -overconfidence * (evidence - np.arange(2)) ** 2 / (2 * 0.8**2)
        made.append((make_emissions(np.array([[-np.inf, *logits]]), 3), "甲乙"[said]))
    return made


def as_set(pairs):
    return UtteranceSet([Utterance(None, text, lambda e=emissions: e) for emissions, text in pairs])


@pytest.mark.parametrize("overconfidence", [0.25, 2.0])
def test_tuning_finds_the_scale_at_which_bayes_rule_holds(decoder, overconfidence):
    dev, start = utterances(0, overconfidence), Scales(0.7, 0)
    scales = fit_scales(decoder, as_set(dev), start)
    assert scales.lm_scale == pytest.approx(overconfidence, rel=0.5)

    test = utterances(1, overconfidence)
    before, after = ([decoder.decode(f, s)[0] for f, _ in test] for s in (start, scales))
    right = [
        [h.text == said for h, (_, said) in zip(x, test, strict=True)] for x in (before, after)
    ]
    assert sum(right[1]) > sum(right[0])
    assert np.mean([h.confidence for h in after]) == pytest.approx(np.mean(right[1]), abs=0.03)


def test_with_nothing_to_tune_on_the_scales_stay(decoder):
    assert fit_scales(decoder, as_set([]), Scales(0.7, 0)) == Scales(0.7, 0)
