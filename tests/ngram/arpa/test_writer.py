import io

import numpy as np
import pytest

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa import writer
from lmforge.ngram.arpa.writer import format_lines, write_arpa
from lmforge.ngram.estimation.estimate import estimate
from tests.ngram.plain_models import as_plain, assert_same, parsed
from tests.ngram.plain_training import encoded, random_corpus


def written(corpus, order):
    model, _ = estimate(encoded(corpus), order)
    write_arpa(model, file := io.BytesIO())
    return model, file.getvalue().decode()


def test_lines_are_what_python_would_format():
    rng = np.random.default_rng(0)
    vocabulary = Vocabulary.of(letter * n for letter in "a香𨋢" for n in range(1, 26))
    ids = rng.integers(0, len(vocabulary), (5000, 3))
    logprobs = -np.float32(10 ** rng.uniform(-8, 1.99, len(ids)))
    logprobs[:4] = -99, -9.9999999, -0.9999996, 0
    backoffs = np.float32(rng.normal(0, 6, len(ids)) * rng.integers(0, 2, len(ids)))
    wanted = [
        f"{logprob:.6f}\t{' '.join(vocabulary.words[word] for word in ngram)}"
        + (f"\t{backoff:.6f}" if backoff else "")
        for ngram, logprob, backoff in zip(ids, logprobs, backoffs, strict=True)
    ]
    assert bytes(format_lines(vocabulary, ids, logprobs, backoffs)).decode().splitlines() == wanted


@pytest.mark.parametrize("logprob", [-np.inf, -1e30, -100])
def test_a_probability_of_nearly_zero_is_written_as_arpa_writes_zero(logprob):
    line = format_lines(Vocabulary.of([]), np.array([[0]]), np.array([logprob]), np.zeros(1))
    assert bytes(line) == b"-99.000000\t<unk>\n"


def test_a_model_of_many_blocks_reads_back(monkeypatch):
    monkeypatch.setattr(writer, "_BLOCK", 11)
    model, text = written(random_corpus(0), 4)
    assert_same(as_plain(parsed(text)), as_plain(model))


def test_empty_top_orders_are_left_out_but_a_unigram_model_has_two_sections():
    assert written([("a", 1)], 5)[1].startswith("\\data\\\nngram 1=4\nngram 2=2\nngram 3=1\n\n")
    _, text = written([("a", 1)], 1)
    assert "\n-99.000000\t<s>\t0.000000\n" in text
    assert text.endswith("\n\n\\2-grams:\n\n\\end\\\n")
