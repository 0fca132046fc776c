"""Expected counts from the automaton, against listing every sentence of small grammars."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa.validate import sum_histories
from lmforge.ngram.model import trace_ngrams
from lmforge.ngram.score import score
from lmforge.templates import estimate
from lmforge.templates.estimate import count_grammar_ngrams, estimate_grammar_model
from lmforge.templates.grammar import TemplateGrammar
from lmforge.templates.patterns import Alternation, Wordings, parse_pattern
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import CharTokenizer

CHARACTERS = "甲乙丙丁"
ENCODER = TextEncoder(CharTokenizer(), Vocabulary.of(CHARACTERS))


def random_text(rng, longest):
    return "".join(rng.choices(CHARACTERS, k=rng.randint(1, longest)))


def random_distribution(rng, keys):
    weights = {key: 10 ** rng.uniform(-2, 2) for key in keys}
    return {key: weight / sum(weights.values()) for key, weight in weights.items()}


def random_pattern(rng, slots, depth):
    """Return a pattern as typed, and all its sentences with their probabilities."""
    kind = rng.choice(["text", "slot", "row", "row", "choice", "optional"][: 6 if depth else 2])
    if kind == "text":
        text = random_text(rng, 2)
        return text, [(text, 1.0)]
    if kind == "slot":
        name = rng.choice(list(slots))
        return f"{{{name}}}", list(slots[name].items())
    typed, sentences = zip(*(random_pattern(rng, slots, depth - 1) for _ in range(2)), strict=True)
    if kind == "row":
        pairs = itertools.product(*sentences)
        return "".join(typed), [(a + b, p * q) for (a, p), (b, q) in pairs]
    either = [(text, p / 2) for option in sentences for text, p in option]
    if kind == "choice":
        return f"({'|'.join(typed)})", either
    return f"[{'|'.join(typed)}]", [(text, p / 2) for text, p in either] + [("", 0.5)]


def random_grammar(seed):
    """Return a grammar, and all its sentences with their probabilities."""
    rng = random.Random(seed)
    slots = {
        name: random_distribution(rng, [random_text(rng, 5) for _ in range(3)]) for name in "ab"
    }
    patterns = [random_pattern(rng, slots, 3) for _ in range(rng.randint(1, 3))]
    weights = tuple(random_distribution(rng, range(len(patterns))).values())
    grammar = TemplateGrammar(
        Alternation(tuple(parse_pattern(typed) for typed, _ in patterns), weights),
        {name: Wordings(values) for name, values in slots.items()},
    )
    listed = zip(patterns, weights, strict=True)
    return grammar, [(text, p * weight) for (_, each), weight in listed for text, p in each]


def enumerate_counts(sentences, order):
    counts = Counter()
    for text, probability in sentences:
        tokens = ("<s>", *text, "</s>")
        for length in range(1, order + 1):
            for start in range(len(tokens) - length + 1):
                counts[tokens[start : start + length]] += probability
    return dict(counts)


def automaton_counts(grammar, order):
    levels = count_grammar_ngrams(grammar, ENCODER, order)
    counts = {}
    for length, level in enumerate(levels, 1):
        rows = np.flatnonzero(level.counts)
        for ids, count in zip(trace_ngrams(levels[:length], rows), level.counts[rows], strict=True):
            counts[tuple(ENCODER.vocabulary.words[word] for word in ids)] = count
    return counts


@pytest.mark.parametrize("seed", range(120))
def test_counts_equal_those_of_enumeration(seed):
    grammar, sentences = random_grammar(seed)
    order = 1 + seed % 6
    expected = enumerate_counts(sentences, order)
    assert automaton_counts(grammar, order) == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_tight_budget_lists_fewer_ngrams_but_their_counts_stay_exact(monkeypatch):
    monkeypatch.setattr(estimate, "_MAX_BUDGET", 6)
    left_out = 0
    for seed in range(40):
        grammar, sentences = random_grammar(seed)
        expected = enumerate_counts(sentences, 4)
        found = automaton_counts(grammar, 4)
        assert found == pytest.approx({ngram: expected[ngram] for ngram in found}, rel=1e-6, abs=0)
        assert all(ngram[1:] in found and ngram[:-1] in found for ngram in found if ngram[1:])
        left_out += len(expected) - len(found)
    assert left_out > 100


@pytest.mark.parametrize("budget", [6, 1000])
@pytest.mark.parametrize("seed", range(12))
def test_the_model_sums_to_one_and_knows_how_common_its_histories_are(seed, budget, monkeypatch):
    monkeypatch.setattr(estimate, "_MAX_BUDGET", budget)
    grammar, sentences = random_grammar(seed)
    shard = estimate_grammar_model(grammar, ENCODER, 2 + seed % 4)
    assert np.concatenate(sum_histories(shard.model)) == pytest.approx(1, abs=1e-5)
    tokens = sum(p * (len(text) + 1) for text, p in sentences)
    expected = enumerate_counts(sentences, 1) | {("</s>",): 0}
    frequencies = [expected.get((word,), 0) / tokens for word in ENCODER.vocabulary.words]
    assert shard.history_probs[0] == pytest.approx(frequencies)


@pytest.mark.parametrize("pattern", ["由{place}(點去|去){place}", "{place}{place}"])
def test_two_large_slots_give_a_small_model_that_is_near_the_grammar(pattern):
    rng = random.Random(0)
    characters = [chr(0x5000 + number) for number in range(2000)]
    places = sorted({"".join(rng.choices(characters, k=4)) for _ in range(9000)})
    values = Wordings(dict.fromkeys(places, 1 / len(places)))
    grammar = TemplateGrammar(Alternation((parse_pattern(pattern),), (1.0,)), {"place": values})
    encoder = TextEncoder(CharTokenizer(), Vocabulary.of([*characters, *"由點去"]))
    model = estimate_grammar_model(grammar, encoder, 4).model
    assert model.size < 500_000  # of tens of millions in all its sentences

    template = pattern.replace("(點去|去)", "去").replace("{place}", "{}")
    queries = encoder.sentences(template.format(*rng.choices(places, k=2)) for _ in range(200))
    # No model of this order can know which slot it is in, so the true probability is out of reach.
    assert score(model, queries).totals(queries).mean() > -2 * np.log10(len(places)) - 2
