"""The KenLM binary, against KenLM's own reader and its program `build_binary`."""

import json
import random
import subprocess

import kenlm
import pytest

from lmforge.api._export import export
from lmforge.core.han import split_mixed_tokens
from lmforge.core.vocabulary import Vocabulary
from lmforge.export.probing import write_probing
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences
from tests.export.files import CHARACTERS, lines, rows, token_file
from tests.graph.cases import QUERIES, TO_SIMPLIFIED

# Words of every length up to three of the hash function's blocks.
WORDS = [*CHARACTERS, *("abcdefghijklmnopqrstuvwxyz"[:length] for length in range(1, 26))]


def random_sentences(seed, count):
    rng = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(WORDS) + 1)]
    return [rng.choices(WORDS, weights, k=rng.randrange(8)) for _ in range(count)]


def save_both_formats(folder, order):
    sentences = Sentences.of(random_sentences(0, 500), Vocabulary.of(WORDS))
    with (folder / "lm.arpa").open("wb") as file:
        write_arpa(estimate(sentences, order)[0], file)
    with (folder / "lm.arpa").open("rb") as file:
        model = read_arpa(file, "lm.arpa")
    with (folder / "lm.binary").open("wb") as file:
        write_probing(model, file)
    return model


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_kenlm_scores_the_binary_as_lmforge_scores_the_model(tmp_path, order):
    model = save_both_formats(tmp_path, order)
    theirs = kenlm.Model(str(tmp_path / "lm.binary"))
    texts = [*random_sentences(0, 50), *random_sentences(1, 200), ["香", "unseen", "港"]]
    sentences = Sentences.of(texts, model.vocabulary)
    expected = score(model, sentences).totals(sentences)
    assert [theirs.score(" ".join(text)) for text in texts] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("order", [2, 3, 5])
def test_the_binary_is_the_one_that_build_binary_makes(tmp_path, peer, order):
    save_both_formats(tmp_path, order)
    command = [peer("build_binary"), "lm.arpa", "theirs.binary"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "lm.binary").read_bytes() == (tmp_path / "theirs.binary").read_bytes()


def test_the_word_list_is_the_binarys_vocabulary(folder, tmp_path):
    done = export(folder, tmp_path / "out", "kenlm")
    assert done.files == ("lm.binary", "missing.txt", "words.txt")
    model = kenlm.Model(str(tmp_path / "out/lm.binary"))
    words = lines(tmp_path / "out/words.txt")
    assert set(words) == {word for query in QUERIES for word in split_mixed_tokens(query)}
    assert all(word in model for word in words)


def test_a_simplified_upper_case_model_is_tied_to_the_builds_words(folder, tmp_path):
    tokens = [*"|EGHIKNOPRT", *CHARACTERS.translate(TO_SIMPLIFIED), "港天", "<blk>"]
    out = tmp_path / "out"
    export(folder, out, "kenlm", tokens=token_file(folder, tokens))
    assert lines(out / "tokens.txt") == tokens
    lexicon = rows(out / "lexicon.txt")
    assert ["氣", "气"] in lexicon
    assert ["hong", *"HONG|"] in lexicon
    assert {row[0] for row in lexicon} == set(lines(out / "words.txt"))
    alphabet = json.loads((out / "alphabet.json").read_bytes())
    labels = dict(zip(tokens, alphabet["labels"], strict=True))
    assert [labels[token] for token in ("气", "H", "|", "<blk>")] == ["▁氣", "h", "▁", ""]
