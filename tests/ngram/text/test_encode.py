import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.text.deduplicate import deduplicate, split_by_hash
from lmforge.ngram.text.encode import encode, group_batches
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import choose_vocabulary, compute_word_counts
from tests.ngram.plain_training import encoded


def spelled(sentences):
    words = [sentences.vocabulary.words[word] for word in sentences.ids]
    return [" ".join(words[start:stop]) for start, stop in pairwise(sentences.starts)]


@pytest.mark.parametrize("seed", range(3))
def test_ids_are_those_of_splitting_each_line(seed):
    rng = random.Random(seed)
    stems = ["", "abcdefg", "香港香港香港", "x" * 40]  # long words that differ only at an end
    endings = ["a", "b", "𨋢", "é", "\u3000", "abcdefgh"]
    words = [s + e for s in stems for e in endings] + [e + s for s in stems for e in endings]
    lines = [rng.choices(words, k=rng.randint(0, 6)) for _ in range(300)]
    text = Batch.of(rng.choice([" ", "\t", "  ", "\0", " \r"]).join(line) for line in lines)
    cuts = [0, 1, 1, 120, 300]
    found = encode(Batch(text.text[a:b], text.counts[a:b]) for a, b in pairwise(cuts))
    wanted = Sentences.of(lines, Vocabulary.of(word for line in lines for word in line))
    assert found.vocabulary == wanted.vocabulary
    assert np.array_equal(found.ids, wanted.ids)
    assert np.array_equal(found.starts, wanted.starts)


def test_a_line_may_have_more_distinct_words_than_the_first_table_holds():
    line = " ".join(f"word{n}" for n in range(100_000))
    assert spelled(encode([Batch.of([line])])) == [f"<s> {line} </s>"]


def test_the_densest_lines_fit_their_buffers():
    assert spelled(encode([Batch.of(["a", "", "b c"] * 999)]))[-3:] == [
        "<s> a </s>",
        "<s> </s>",
        "<s> b c </s>",
    ]


def test_sentence_marks_in_the_text_are_skipped_and_unk_is_the_unknown_word():
    sentences = encode([Batch.of(["<s> a <unk> </s>", "a </s> <s> b"])], Vocabulary.of(["a"]))
    assert spelled(sentences) == ["<s> a <unk> </s>"] * 2


def test_no_batches_give_no_sentences():
    assert len(deduplicate(encode([]))) == 0


def test_equal_sentences_merge_and_their_counts_add():
    rng = random.Random(0)
    lines = (" ".join(rng.choices("abc", k=rng.randint(1, 6))) for _ in range(2000))
    corpus = [(line, rng.randint(1, 9)) for line in lines]
    wanted = Counter()
    for line, count in corpus:
        wanted[f"<s> {line} </s>"] += count * COUNT_SCALE
    merged = deduplicate(encoded(corpus))
    assert list(zip(spelled(merged), merged.counts, strict=True)) == list(wanted.items())


def test_equal_sentences_of_different_texts_fall_in_the_same_part():
    lines = [f"w{n % 7} w{n % 11}" for n in range(77)]
    forwards, backwards = (
        [sorted(spelled(part)) for part in split_by_hash(encode([Batch.of(each)]), 5)]
        for each in (lines, lines[::-1])
    )
    assert forwards == backwards
    assert all(forwards) and sum(map(len, forwards)) == len(lines)


@pytest.mark.parametrize("max_bytes", [1, 12, 100, 10**6])
def test_groups_keep_every_record_in_order_and_are_as_full_as_they_may_be(max_bytes):
    rng = random.Random(0)
    lines = ["香" * rng.randint(0, 6) for _ in range(200)]
    batches = [Batch.of(lines[a:b], range(a, b)) for a, b in pairwise([0, 1, 1, 90, 200])]
    groups = list(group_batches(batches, max_bytes))
    assert [n for group in groups for batch in group for n in batch.counts] == list(range(200))
    texts = [[line for batch in group for line in batch.lines()] for group in groups]
    assert [line for text in texts for line in text] == lines

    def size(text):
        return len("\n".join(text).encode()) + 1

    assert all(size(text) <= max_bytes or len(text) == 1 for text in texts)
    assert all(size(text + following[:1]) > max_bytes for text, following in pairwise(texts))


def test_the_commonest_words_are_kept_by_weighted_count_and_then_by_spelling():
    sentences = encoded([("d d d", 0.5), ("c b <unk>", 2), ("a", 3)])
    counts = compute_word_counts(sentences)
    assert counts == {
        "a": 3 * COUNT_SCALE,
        "b": 2 * COUNT_SCALE,
        "c": 2 * COUNT_SCALE,
        "d": 1.5 * COUNT_SCALE,
        "<unk>": 2 * COUNT_SCALE,
    }
    assert choose_vocabulary(counts, at_least=2 * COUNT_SCALE).ordinary_words == ("a", "b", "c")
    capped = sentences.reindex(choose_vocabulary(counts, size=2))
    assert spelled(capped)[1:] == ["<s> <unk> b <unk> </s>", "<s> a </s>"]
