import math
import random

import pytest

from lmforge.metrics.webscore import Bm25Index, compute_webscore, extract_search_terms


def slow_bm25(documents, query):
    texts = list(map(extract_search_terms, documents))
    average = sum(map(len, texts)) / len(texts)

    def weight(term, text):
        holders, count = sum(term in other for other in texts), text.count(term)
        rarity = math.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
        return rarity * count / (count + 1.2 * (0.25 + 0.75 * len(text) / average))

    return [sum(weight(term, text) for term in extract_search_terms(query)) for text in texts]


def test_terms_are_pairs_of_characters_lone_characters_and_words():
    assert extract_search_terms("香港島 iPhone 16，山") == ["香港", "港島", "iphone", "16", "山"]


def test_scores_are_those_of_a_full_bm25_index():
    rng = random.Random(0)
    documents = ["".join(rng.choices("香港天氣山水 a", k=rng.randint(0, 30))) for _ in range(40)]
    queries = ["香港", "天氣山", "a", "香港香港", "九龍", ""]
    collection = Bm25Index(documents, queries)
    for query in queries:
        assert collection.score(query) == pytest.approx(slow_bm25(documents, query), abs=1e-4)


def test_a_hypothesis_scores_if_it_finds_the_references_top_document():
    documents = ["香港天文台", "香港大學", "九龍巴士"]
    pairs = [
        ("香港天文台", "香港天文枱"),  # an error that changes nothing
        ("香港天文台", "香港大學"),  # second place
        ("九龍巴士", "狗籠"),
        ("火星", "火星"),
    ]
    references, hypotheses = zip(*pairs, strict=True)
    stats = compute_webscore(Bm25Index(documents, references + hypotheses), references, hypotheses)
    assert (stats.searched, stats.found_nothing) == (3, 1)
    assert stats.at == {"1": 33.33, "3": 66.67, "10": 66.67}


def test_documents_with_no_terms_find_nothing():
    assert compute_webscore(Bm25Index(["!?"], ["香港"]), ["香港"], ["香港"]).at["1"] is None
