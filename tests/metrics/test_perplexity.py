import math

import numpy as np
import pytest

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.metrics.perplexity import (
    compute_comparable_perplexities,
    measure_perplexity,
    score_text,
    sum_shared_tokens,
)
from lmforge.ngram.mixing.sentence_level import combine, fit_sentence_weights
from lmforge.ngram.text.encode import encode
from tests.ngram import plain_models as plain

BIGRAMS = plain.as_arrays(
    {
        ("<unk>",): (0.1, 1),
        ("<s>",): (1e-99, 0.8),
        ("</s>",): (0.4, 1),
        ("香",): (0.25, 1),
        ("港",): (0.25, 1),
        ("<s>", "香"): (0.4, 1),
    }
)
WORDS = plain.as_arrays(
    {("<unk>",): (0.1, 1), ("<s>",): (1e-99, 1), ("</s>",): (0.5, 1), ("香港",): (0.2, 1)}
    | {("港",): (0.2, 1)}
)


def test_figures_follow_their_definitions():
    tally = measure_perplexity(BIGRAMS, plain.sentences(["香 港", "x 港"]))
    known = (0.4 * 0.25 * 0.4) * (0.25 * 0.4)
    assert (tally.sentences, tally.words, tally.oovs, tally.oov_rate) == (2, 4, 1, 0.25)
    assert tally.perplexity == pytest.approx(known ** (-1 / 5))
    assert tally.perplexity_per_word == pytest.approx(known ** (-1 / 3))
    assert tally.perplexity_with_oovs == pytest.approx((known * 0.8 * 0.1) ** (-1 / 6))
    assert tally.hit_ratios == [1, 0.2]


def test_a_count_weighs_as_repeated_lines():
    counted = measure_perplexity(
        BIGRAMS, encode([Batch.of(["香 港", "x"], [3 * COUNT_SCALE, COUNT_SCALE])])
    )
    repeated = measure_perplexity(BIGRAMS, plain.sentences(["香 港"] * 3 + ["x"]))
    for figure, value in counted.as_dict().items():
        assert value == pytest.approx(repeated.as_dict()[figure])


def test_the_shared_figure_leaves_out_tokens_that_any_model_lacks():
    text = plain.sentences(["香 港"])
    found = sum_shared_tokens([score_text(BIGRAMS, text), score_text(WORDS, text)]).perplexities
    assert found == pytest.approx([(0.25 * 0.4) ** -0.5, (0.2 * 0.5) ** -0.5])


def test_the_comparable_figure_counts_characters_in_sentences_without_oovs():
    characters, words = plain.sentences(["香 港", "香", "x"]), plain.sentences(["香港", "香", "x"])
    totals = [score_text(BIGRAMS, characters).totals, score_text(WORDS, words).totals]
    for text in (characters, words):
        figures, share = compute_comparable_perplexities(totals, text)
        assert figures == pytest.approx([0.04 ** (-1 / 3), 0.1 ** (-1 / 3)])
        assert share == pytest.approx(1 / 3)
    unknown = plain.sentences(["x"])
    assert compute_comparable_perplexities([score_text(WORDS, unknown).totals], unknown) == (
        [None],
        0,
    )


def test_sentence_scores_combine_linearly_even_where_probabilities_underflow():
    combined = combine([np.array([-1.0, -1000]), np.array([-2.0, -1001])], [0.25, 0.75])
    assert combined == pytest.approx([math.log10(0.0325), math.log10(0.325) - 1000])


def test_fitted_sentence_weights_beat_every_other_on_a_grid():
    rng = np.random.default_rng(0)
    first = rng.uniform(-900, -5, 300)
    totals, counts = [first, first + rng.normal(0.3, 1, 300)], rng.integers(1, 9, 300)
    with_an_oov = [np.append(totals[0], np.nan), np.append(totals[1], -1)]
    weights = fit_sentence_weights(with_an_oov, np.append(counts, 1000) * COUNT_SCALE)
    best = counts @ combine(totals, weights)
    assert all(best > counts @ combine(totals, [w, 1 - w]) for w in np.linspace(0, 1, 21))
